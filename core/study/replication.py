"""One model fitted to one simulated sample, and scored on new rows."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np

from core.arrays import Array
from core.criteria.names import EVIDENCE, FROM_THE_MLE
from core.errors import InputError, Notice, Path
from core.evaluate import evaluate
from core.model import Model, ModelSpec, build_model
from core.optimize.estimates import Estimate
from core.prediction.density import log_mean_density
from core.sample.options import SamplerOptions
from core.study.truth import Sample

G, T, RLCT = "generalization_loss", "training_loss", "rlct"
_MOST_DRAWS = 512  # M effective draws overstate n·G by about λ/M


@dataclass(frozen=True)
class Reading:
    value: float = np.nan
    truth: float = np.nan  # the truth's own loss, on the same rows and scale
    causes: tuple[Notice, ...] = ()  # why there is no value, or why it is doubted


@dataclass(frozen=True)
class Replication:
    readings: dict[str, Reading]
    estimates: dict[str, Estimate] = field(default_factory=dict)


@dataclass(frozen=True)
class Candidate:
    name: str
    spec: ModelSpec
    path: Path


def quantities(criteria: Collection[str]) -> list[str]:
    """All that a study of these criteria measures."""
    sampled = set(criteria) - FROM_THE_MLE
    return [*((G, T) if sampled else ()), *criteria, *((RLCT,) if "wbic" in criteria else ())]


def replicate(
    candidate: Candidate,
    sample: Sample,
    n: int,
    criteria: Collection[str],
    options: SamplerOptions,
    level: float,
    seed: int,
) -> Replication:
    """Fits the sample's first `n` rows. The others are the test."""
    try:
        model, untested = _build(candidate, sample, n)
        found = evaluate(model, criteria, options, level=level, seed=seed)
    except InputError as error:  # the model suits the truth, but not this sample
        refused = Reading(causes=(Notice(error.code, error.detail),))
        return Replication(dict.fromkeys(quantities(criteria), refused))

    entropy = -float(sample.log_density[:n].mean())
    readings = {
        name: _reading(each.watanabe, entropy * (n if name in EVIDENCE else 1), each.reasons)
        for name, each in found.criteria.items()
    }
    if found.posterior:
        faults = [] if found.posterior.converged else found.posterior.warnings
        loss = None if found.draws is None or untested else _test_loss(model, found.draws, n)
        readings[G] = _reading(loss, -float(sample.log_density[n:].mean()), untested or faults)
        readings[T] = _reading(found.training_loss, entropy, faults)
    if found.rlct:
        readings[RLCT] = _reading(found.rlct.estimate, np.nan, found.rlct.reasons)
    fit = found.mle
    return Replication(readings, fit.parameters | fit.derived if fit and fit.converged else {})


def _build(candidate: Candidate, sample: Sample, n: int) -> tuple[Model, list[Notice]]:
    """The model, and why it cannot score the test rows, such as a level that the sample lacks."""
    table, tested = sample.table, np.arange(len(sample.log_density)) >= n
    try:
        return build_model(candidate.spec, table, candidate.path, held_out=tested), []
    except InputError as error:
        model = build_model(candidate.spec, table, candidate.path, rows=~tested)
        return model, [Notice("untestable", f"A test row cannot be predicted. {error.detail}")]


def _reading(value: float | None, truth: float, causes: list[Notice]) -> Reading:
    if value is not None and np.isfinite(value):
        return Reading(value, truth, tuple(causes))
    no_density = Notice("not_finite", "The posterior's draws give some row no probability.")
    return Reading(causes=tuple(causes) or (no_density,))


def _test_loss(model: Model, draws: Array, n: int) -> float:
    """The mean log loss of the posterior predictive distribution on the rows after the first n."""
    draws = draws[:: -(-len(draws) // _MOST_DRAWS)]
    return -float(log_mean_density(model.all_rows, draws, n).mean())
