"""Simulation studies: how models and criteria behave when the truth is known."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from core import progress
from core.abreast import abreast
from core.comparison.comparable import require_comparable
from core.comparison.lineup import name_models
from core.criteria.names import CRITERIA, FROM_THE_MLE
from core.deadline import Deadline
from core.errors import InputError, Notice
from core.kernel.blas import one_blas_thread
from core.model import Model, ModelSpec, build_model, usable_rows
from core.sample.sampler import require_priors
from core.study.averages import Average, Picks, Quantity, average, count_picks
from core.study.design import Design
from core.study.estimation import Aims, Estimation, find_aims, summarise_estimates
from core.study.plan import Plan
from core.study.replication import RLCT, Candidate, G, Replication, T, quantities, replicate
from core.study.truth import SIMULATED, TRUE_MODEL, Sample, Truth, require_simulable
from core.table import Table

__all__ = ["Plan", "Study", "run_study"]

_PILOT_ROWS = 500
_PILOT_ROWS_DRAWN = 5000  # the Fisher information is a mean over these


@dataclass(frozen=True)
class ModelStudy:
    d: int
    generalization_loss: Quantity | None
    training_loss: Quantity | None
    criteria: dict[str, Quantity]
    rlct: Quantity | None
    mle: dict[str, Estimation] | None
    warnings: list[Notice]


@dataclass(frozen=True)
class SizeStudy:
    n: int
    replications: int  # completed
    entropy: Average  # the truth's own loss per row
    models: dict[str, ModelStudy]
    picks: dict[str, Picks]


@dataclass(frozen=True)
class Study:
    sizes: list[SizeStudy]
    complete: bool
    rows_dropped: int
    warnings: list[Notice]


@dataclass(frozen=True)
class _Preview:
    """What is known of a candidate before any fit."""

    d: int
    estimated: list[str]
    aims: Aims | None


@one_blas_thread
def run_study(
    truth: ModelSpec,
    values: Mapping[str, float],
    models: Sequence[ModelSpec],
    plan: Plan,
    *,
    predictors: Mapping[str, str] | None = None,
    data: Table | None = None,
    fixed: bool = False,
    level: float = 0.95,
    seed: int = 0,
) -> Study:
    """Fits every model to samples from `truth` at `values`.

    A sample depends only on the seed, its size and its number, so more replications, sizes or
    models leave the earlier ones as they were, and so does running out of time.
    """
    deadline = Deadline(plan.max_seconds)
    design = Design.read(predictors or {}, data, fixed)
    plan.check(len(models), design)
    candidates = _candidates(models)
    source = Truth(truth, values, design, np.random.default_rng([seed, 0]))
    dropped = _drop_incomplete_rows(source, candidates)
    criteria = [name for name in CRITERIA if name in plan.criteria]

    first = _preview(source, candidates, plan, plan.sizes[0], seed)
    previews = dict.fromkeys(plan.sizes, first)
    for n in plan.sizes[1:] if fixed else ():  # each size then has an information of its own
        late = [replace(each, aims=None) for each in first]
        previews[n] = late if deadline.passed else _preview(source, candidates, plan, n, seed)

    def run(number: int) -> list[tuple[list[Replication], float]]:
        """The fits and the entropy of one sample of each size, for as long as there is time."""
        done = []
        for n in progress.each(plan.sizes, len(plan.sizes)):
            rng = np.random.default_rng([seed, n, number])
            sample, fit_seed = _sample(source, n, plan.tests(n), rng), int(rng.integers(2**63))
            fits = [
                replicate(candidate, sample, n, criteria, plan.sampler, level, fit_seed)
                for candidate in candidates
                if not deadline.passed
            ]
            if len(fits) < len(candidates):
                break
            done.append((fits, -float(sample.log_density[:n].mean())))
        return done

    runs: dict[int, list[list[Replication]]] = {n: [] for n in plan.sizes}
    entropies: dict[int, list[float]] = {n: [] for n in plan.sizes}
    with abreast(run, range(plan.replications)) as results:
        for done in results:
            for n, (fits, entropy) in zip(plan.sizes, done, strict=False):
                runs[n].append(fits)
                entropies[n].append(entropy)
            if len(done) < len(plan.sizes):
                break

    sizes = [
        _summarise(n, runs[n], entropies[n], candidates, previews[n], criteria) for n in plan.sizes
    ]
    complete = sizes[-1].replications == plan.replications
    return Study(sizes, complete, dropped, list(_warnings(sizes, plan, dropped)))


def _candidates(models: Sequence[ModelSpec]) -> list[Candidate]:
    named = enumerate(zip(name_models(models), models, strict=True))
    candidates = [Candidate(name, spec, ("models", at)) for at, (name, spec) in named]
    for each in candidates:
        require_simulable(each.spec, each.path)
    return candidates


def _drop_incomplete_rows(truth: Truth, candidates: list[Candidate]) -> int:
    table = Table(truth.reference, SIMULATED)
    specs = [(truth.spec, TRUE_MODEL), *((each.spec, each.path) for each in candidates)]
    usable = [usable_rows(spec, table, path)[: truth.design.rows] for spec, path in specs]
    if not (kept := np.logical_and.reduce(usable)).any():
        raise InputError("no_rows", "Every row has a null in a used column.", ("data",))
    if not kept.all():
        truth.keep(kept)
    return int((~kept).sum())


def _sample(truth: Truth, n: int, tests: int, rng: np.random.Generator) -> Sample:
    """n rows to fit, then the rows to test on."""
    design = truth.design
    fitted = design.sample(n, rng)
    tested = design.population(tests, n) if design.fixed else design.sample(tests, rng)
    return truth.sample(np.concatenate([fitted, tested]), rng)


def _preview(
    truth: Truth, candidates: list[Candidate], plan: Plan, n: int, seed: int
) -> list[_Preview]:
    """Builds each model on one large sample, so that a fault of its own is refused at once."""
    fits_mle = bool(FROM_THE_MLE & set(plan.criteria))
    least = _PILOT_ROWS_DRAWN if truth.design.drawn and fits_mle else _PILOT_ROWS
    pilot = truth.sample(truth.design.population(least, n), np.random.default_rng([seed, 0, n]))
    table, previews = pilot.table, []
    true_model = build_model(truth.spec, table, TRUE_MODEL)
    for candidate in candidates:
        model = _build(candidate, table, true_model)
        if plan.tests(n):
            require_priors(model)
        aims = None
        if fits_mle and truth.has_basis:
            message = "With poly() or scale(), coefficients mean something else in every sample."
            aims = Aims({}, {}, [Notice("no_true_values", message)])
        elif fits_mle:
            aims = find_aims(model, truth.values, pilot.log_density)
        previews.append(_Preview(model.d, [*model.own_names, *model.derived], aims))
    return previews


def _build(candidate: Candidate, table: Table, true_model: Model) -> Model:
    try:
        model = build_model(candidate.spec, table, candidate.path)
    except InputError as error:
        if error.row is not None:
            error.detail = f"'{candidate.name}' cannot take the truth's samples. {error.detail}"
        raise
    require_comparable({"the truth": true_model, candidate.name: model})
    return model


def _summarise(
    n: int,
    runs: list[list[Replication]],
    entropies: list[float],
    candidates: list[Candidate],
    previews: list[_Preview],
    criteria: list[str],
) -> SizeStudy:
    measured, models, found = quantities(criteria), {}, {}
    for position, (candidate, preview) in enumerate(zip(candidates, previews, strict=True)):
        own, aims = [fits[position] for fits in runs], preview.aims
        found[candidate.name] = each = {name: average(own, name, measured) for name in measured}
        models[candidate.name] = ModelStudy(
            d=preview.d,
            generalization_loss=each.get(G),
            training_loss=each.get(T),
            criteria={name: each[name] for name in criteria},
            rlct=each.get(RLCT),
            mle=summarise_estimates(own, preview.estimated, aims, n) if aims else None,
            warnings=[*(aims.warnings if aims else []), *_gaps(each)],
        )
    picks = {
        name: count_picks({model: each[name] for model, each in found.items()})
        for name in measured
        if name not in (T, RLCT)
    }
    return SizeStudy(n, len(runs), Average.of(entropies), models, picks)


def _gaps(found: Mapping[str, Quantity]) -> Iterator[Notice]:
    if gaps := [f"{name} in {each.missing}" for name, each in found.items() if each.missing]:
        yield Notice(
            "missing_values",
            f"Some replications have no value, and the means leave them out: {', '.join(gaps)}."
            " See each one's causes.",
        )


def _warnings(sizes: list[SizeStudy], plan: Plan, dropped: int) -> Iterator[Notice]:
    if dropped:
        yield Notice("rows_dropped", f"Left out for a null in a used column: {dropped:,} rows.")
    if (done := sizes[-1].replications) < plan.replications:
        yield Notice(
            "time_limit",
            f"Time ran out after {done:,} of {plan.replications:,} replications, and the results"
            " are from those completed. Raise max_seconds, or ask for fewer criteria.",
        )
    notices = [w for size in sizes for each in size.models.values() for w in each.warnings]
    if any(notice.code == "missing_values" for notice in notices):
        message = "Some numbers do not exist in some replications. See each model's warnings."
        yield Notice("missing_values", message)
