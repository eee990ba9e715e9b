"""The posterior of a model's parameters."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array
from core.deadline import Deadline, OutOfTimeError
from core.description import Description, describe
from core.errors import Notice
from core.floors import with_floors
from core.kernel.blas import one_blas_thread
from core.model import Model
from core.sample.chains import Chains
from core.sample.options import SamplerOptions
from core.sample.propriety import ImproperPosteriorError
from core.sample.sampler import Sampler
from core.sample.tails import looks_wild


@dataclass(frozen=True)
class ParameterSummary:
    mean: float | None = None
    sd: float | None = None
    median: float | None = None
    interval: tuple[float, float] | None = None
    ess_bulk: float | None = None
    ess_tail: float | None = None
    r_hat: float | None = None
    mcse: float | None = None


@dataclass(frozen=True)
class Diagnostics:
    moves: list[str]
    annealed: bool
    relabelled: bool
    walkers: int
    draws: int
    divergences: float


@dataclass(frozen=True)
class PosteriorSummary:
    parameters: dict[str, ParameterSummary]
    derived: dict[str, ParameterSummary]
    converged: bool
    diagnostics: Diagnostics | None
    warnings: list[Notice]


@dataclass(frozen=True, kw_only=True)
class Posterior(Description):
    inverse_temperature: float
    parameters: dict[str, ParameterSummary]
    derived: dict[str, ParameterSummary]
    converged: bool
    diagnostics: Diagnostics | None
    draws: dict[str, Array] | None  # chains × draws


@one_blas_thread
def sample_posterior(
    model: Model,
    options: SamplerOptions = SamplerOptions(),  # noqa: B008 - it is frozen
    *,
    inverse_temperature: float = 1.0,
    level: float = 0.95,
    seed: int = 0,
) -> Posterior:
    """Draws until the bulk ESS and R-hat of every parameter pass, or time runs out."""
    model, deadline = with_floors(model), Deadline(options.max_seconds)
    sampler = Sampler(model, options, np.random.default_rng(seed), deadline)
    try:
        chains = Chains(sampler, inverse_temperature, level)
    except (ImproperPosteriorError, OutOfTimeError) as error:
        summary, draws = no_posterior(model, error.notice), None
    else:
        chains.sample(deadline)
        summary = summarise_posterior(chains)
        draws = dict(zip([*model.names, *model.derived], chains.quantities, strict=True))
    fields = vars(summary) | vars(describe(model, *summary.warnings))
    return Posterior(**fields, inverse_temperature=inverse_temperature, draws=draws)


def no_posterior(model: Model, cause: Notice) -> PosteriorSummary:
    parameters, derived = (
        dict.fromkeys(names, ParameterSummary()) for names in (model.names, model.derived)
    )
    return PosteriorSummary(parameters, derived, False, None, [cause])


def summarise_posterior(chains: Chains) -> PosteriorSummary:
    model, found, warnings = chains.model, chains.summary, list(chains.faults)
    columns = [found.mean, found.sd, found.median, found.lower, found.upper]
    columns += [found.ess_bulk, found.ess_tail, found.r_hat, found.mcse]
    summaries = {}
    for name, row in zip([*model.names, *model.derived], np.array(columns).T.tolist(), strict=True):
        mean, sd, median, lower, upper, *checks = (x if math.isfinite(x) else None for x in row)
        interval = None if lower is None or upper is None else (lower, upper)
        summaries[name] = ParameterSummary(mean, sd, median, interval, *checks)
        if mean is None:
            warnings.append(Notice("not_finite", f"'{name}' is not a finite number in some draws."))
    warnings += _mind_tails(chains, summaries)
    if chains.faults and model.priors.improper:
        message = (
            f"With improper priors on {', '.join(model.priors.improper)}, the posterior may be"
            " improper too. Give them proper ones."
        )
        warnings.append(Notice("improper_prior", message))
    walkers, steps, _ = chains.draws.points.shape
    diagnostics = Diagnostics(
        moves=chains.draws.moves,
        annealed=chains.warm.annealed,
        relabelled=bool(chains.warm.folding.sets),
        walkers=walkers,
        draws=walkers * steps,
        divergences=chains.draws.divergences,
    )
    return PosteriorSummary(
        {name: summaries[name] for name in model.names},
        {name: summaries[name] for name in model.derived},
        not chains.faults,
        diagnostics,
        warnings,
    )


def _mind_tails(chains: Chains, summaries: dict[str, ParameterSummary]) -> Iterator[Notice]:
    """Blanks the moments that do not exist, and says so."""
    model, advice = chains.model, "Use the median and the interval."
    for count, lacking in enumerate([("mean", "sd", "mcse"), ("sd", "mcse")]):
        names = [model.names[i] for i in np.flatnonzero(chains.moments == count)]
        for name in names:
            summaries[name] = replace(summaries[name], **dict.fromkeys(lacking))
        if names:
            message = (
                f"The posterior of {', '.join(names)} has so heavy a tail that its {lacking[0]} is"
                f" infinite, or beyond the reach of any sample. {advice}"
            )
            yield Notice(f"no_{lacking[0]}", message)
    for name, each in model.derived.items():
        if looks_wild(each.value(chains.flat)):
            message = f"A few draws rule the mean and sd of '{name}', which may not exist. {advice}"
            yield Notice("heavy_tail", message)
