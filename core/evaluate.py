"""How well one model predicts, and how probable it makes the data."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import numpy as np

from core import progress
from core.arrays import Array
from core.criteria.criterion import Criterion
from core.criteria.names import CRITERIA, FROM_THE_MLE, USUAL_CRITERIA, require_known
from core.criteria.tempered import LearningCoefficient
from core.deadline import NEVER, Deadline, OutOfTimeError
from core.description import Description, describe
from core.errors import Notice
from core.evaluation.evidence import free_energy, tempered_criteria
from core.evaluation.judgement import NEED_REGULARITY, evidence_gap, judge
from core.evaluation.pointwise import Pointwise, list_pointwise
from core.evaluation.prediction import (
    PREDICTIVE,
    Prediction,
    finish_prediction,
    sample_for_prediction,
)
from core.evaluation.quadrature import laplace_warning
from core.evaluation.units import Groups, Rows, Units
from core.floors import with_floors
from core.kernel.blas import one_blas_thread
from core.mle import MleResult, fit_mle
from core.model import Model
from core.posterior import PosteriorSummary, no_posterior, summarise_posterior
from core.sample.chains import Chains
from core.sample.options import SamplerOptions
from core.sample.propriety import ImproperPosteriorError
from core.sample.sampler import Sampler

_HINTS = 4  # the best posterior draws, from which the search for the MLE also starts
_LEAST_FOR_MLE = 0.1  # of `max_seconds`, even where sampling has used it all


@dataclass(frozen=True, kw_only=True)
class Evaluation(Description):
    criteria: dict[str, Criterion]
    training_loss: float | None
    rlct: LearningCoefficient | None
    mle: MleResult | None
    posterior: PosteriorSummary | None
    pointwise: Pointwise | None = None
    draws: Array | None = field(default=None, repr=False, compare=False)  # draws × parameters
    # Of each distinct row or each group. NaN where the ratios are too even to need smoothing.
    pareto_k: Array | None = field(default=None, repr=False, compare=False)


@dataclass
class _Sampled:
    criteria: dict[str, Criterion] = field(default_factory=dict)
    rlct: LearningCoefficient | None = None
    tempered_points: Array | None = None
    prediction: Prediction | None = None
    posterior: PosteriorSummary | None = None
    draws: Array | None = None
    hints: Array | None = None
    warnings: list[Notice] = field(default_factory=list)


@one_blas_thread
def evaluate(
    model: Model,
    criteria: Collection[str] = USUAL_CRITERIA,
    options: SamplerOptions = SamplerOptions(),  # noqa: B008 - it is frozen
    *,
    level: float = 0.95,
    seed: int = 0,
    leave_out: str | None = None,
    pointwise: bool = False,
) -> Evaluation:
    """Does only the work that the wanted criteria need: AIC and BIC alone need no prior.

    `Criterion.pointwise` is for each of `model.rows`. With `leave_out`, a column, WAIC and LOO
    predict new levels of it, and theirs is for each level.
    """
    require_known(criteria)
    model = with_floors(model) if set(criteria) - FROM_THE_MLE else model
    units = Rows(model) if leave_out is None else Groups(model, leave_out)
    sampled, mle, deadline = _Sampled(), None, NEVER
    if set(criteria) - FROM_THE_MLE:
        deadline = Deadline(options.max_seconds)
        sampled = _sample(units, criteria, options, level, seed, deadline)
        deadline = Deadline(max(deadline.remaining, _LEAST_FOR_MLE * options.max_seconds))
    found = sampled.criteria
    if set(criteria) & set(NEED_REGULARITY):
        try:
            mle = fit_mle(
                model,
                level=level,
                seed=seed,
                hints=sampled.hints,
                profile_ends=not model.effects,  # there it can take longer than all the criteria
                deadline=deadline,
            )
            found |= {name: _by_distinct_row(model, each) for name, each in mle.criteria.items()}
        except OutOfTimeError as error:
            found |= dict.fromkeys(FROM_THE_MLE, Criterion.absent(error.notice))
            if "dic" in found:  # whose assumptions are checked at the maximum
                found["dic"] = found["dic"].doubted(error.notice)
            sampled.warnings.append(error.notice)
    found, rlct = judge(model, found, mle, sampled.rlct, sampled.tempered_points)
    if mle:
        judged = {name: found[name] for name in mle.criteria}
        mle = replace(mle, criteria=judged) if FROM_THE_MLE & set(criteria) else None
    found = {name: found[name] for name in CRITERIA if name in criteria}

    warnings = [notice for part in (mle, sampled.posterior) if part for notice in part.warnings]
    if model.effects:
        warnings += laplace_warning(model, criteria, leave_out is not None)
    if leave_out is not None and not {"waic", "loo"} & set(criteria):
        warnings.append(Notice("leave_out_unused", "'leave_out' changes only waic and loo."))
    left_out = sampled.prediction.left_out if sampled.prediction else None
    return Evaluation(
        **vars(describe(model, *warnings, *sampled.warnings, *evidence_gap(found, model.d))),
        criteria=found,
        training_loss=sampled.prediction.training_loss if sampled.prediction else None,
        rlct=rlct,
        mle=mle,
        posterior=sampled.posterior,
        pointwise=list_pointwise(units, found, sampled.prediction) if pointwise else None,
        draws=sampled.draws,
        pareto_k=left_out.by_row.pareto_k if left_out else None,
    )


def _sample(
    units: Units,
    wanted: Collection[str],
    options: SamplerOptions,
    level: float,
    seed: int,
    deadline: Deadline,
) -> _Sampled:
    """Each stage gets a share of the time that the earlier ones have left."""
    model, found = units.model, _Sampled()
    sampler = Sampler(model, options, np.random.default_rng(seed), deadline)
    if "wbic" in wanted:
        progress.stage(0.4)
        tempered, found.tempered_points = tempered_criteria(sampler, deadline.share(0.45))
        found.criteria["wbic"], found.rlct = tempered.wbic, tempered.rlct
    progress.stage(0.7 if "free_energy" in wanted else 1)
    try:
        chains = Chains(sampler, level=level)
    except (ImproperPosteriorError, OutOfTimeError) as error:
        found.posterior = no_posterior(model, error.notice)
        absent = Criterion.absent(error.notice)
        found.criteria |= dict.fromkeys([*PREDICTIVE, "free_energy"], absent)
        return found

    share = 0.8 if "free_energy" in wanted else 1
    first = deadline.share(share * (0.8 if "loo" in wanted else 1))
    drawn = sample_for_prediction(chains, units, wanted, first)
    found.posterior, found.draws = summarise_posterior(chains), chains.flat
    found.prediction = finish_prediction(chains, units, drawn, wanted, deadline.share(share))
    found.criteria |= found.prediction.criteria
    found.warnings += found.prediction.warnings
    if "free_energy" in wanted:
        progress.stage(1)
        found.criteria["free_energy"] = free_energy(sampler, chains.warm, deadline).doubted(
            *chains.faults
        )
    if chains.warm.annealed:
        run = chains.warm.run
        last = run.points[:, -1]
        heights = run.target.log_likelihood(last, run.log_prob[:, -1])
        found.hints = last[np.argsort(-heights)[:_HINTS]]
    return found


def _by_distinct_row(model: Model, criterion: Criterion) -> Criterion:
    """The MLE gives a value for each fitted row, repeats included."""
    if criterion.pointwise is None:
        return criterion
    values = np.empty(model.rows.rows)
    values[model.distinct_row[model.weights > 0]] = criterion.pointwise
    return replace(criterion, pointwise=values)
