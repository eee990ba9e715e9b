"""Exact leave-one-out densities, from fits without the unit."""

import math
from dataclasses import replace

import numpy as np

from core.arrays import Array
from core.criteria.predictive import Refit
from core.deadline import Deadline, OutOfTimeError
from core.errors import Notice
from core.evaluation.mass import Mass, log_mass
from core.evaluation.units import Units
from core.evaluation.walls import reweighted
from core.sample.chains import Chains
from core.sample.propriety import ImproperPosteriorError
from core.sample.sampler import Sampler

_ESS = 500  # a refit gives one number, whose own error is checked
_TRIED = 3  # refits, before their pace decides whether the rest can be done in time


def refit(
    chains: Chains, units: Units, suspects: Array, tolerance: float, deadline: Deadline
) -> tuple[dict[int, Refit], list[Notice]]:
    """As many of the `suspects` as time allows, in order, and what kept it from the others.

    `tolerance` is the Monte Carlo error allowed to their weighted sum, in nats.

    The density is the ratio of the marginal probabilities with and without the unit. That is far
    steadier than averaging the density of a unit which the other data find surprising, but needs
    the effects integrated out, and as exactly as they are in the units' own likelihoods.
    """
    sampler, weights = chains.sampler, units.weights[suspects]
    options = replace(sampler.options, min_ess=min(_ESS, sampler.options.min_ess))
    each = tolerance / math.sqrt(2 * weights @ weights)
    whole = None
    if sampler.integrated.exact or not units.conditional:
        shared = tolerance / math.sqrt(2) / weights.sum()
        try:
            whole = log_mass(sampler, chains.warm, shared, deadline.share(0.3))
        except OutOfTimeError:
            return {}, [_out_of_time(0, len(suspects))]

    refits, faults, began = {}, list(whole.faults if whole else ()), deadline.remaining
    for done, unit in enumerate(map(int, suspects)):
        needed = (began - deadline.remaining) * (len(suspects) - done) / max(done, 1)
        if deadline.passed or (done >= _TRIED and needed > 2 * deadline.remaining):
            faults.append(_out_of_time(done, len(suspects)))
            break
        if not (left := units.without(unit)).any():  # only the prior predicts, and its mass is 1
            if units.model.priors.improper:
                return {}, [IMPROPER_REFIT]
            if whole:
                refits[unit] = Refit(whole.log, 0)
            continue
        rest = Sampler(reweighted(units.model, left), options, sampler.rng, deadline)
        try:
            found, own = (
                _by_ratio(rest, whole, each) if whole else _by_average(rest, units, unit, each)
            )
        except ImproperPosteriorError:
            return {}, [IMPROPER_REFIT]
        except OutOfTimeError:
            faults.append(_out_of_time(done, len(suspects)))
            break
        faults += own
        if not own:
            refits[unit] = found
    if whole and refits:  # its error is common to all, so it adds up in full
        used = units.weights[list(refits)]
        common = whole.mcse * used.sum() / np.linalg.norm(used)
        refits = {unit: replace(r, mcse=math.hypot(r.mcse, common)) for unit, r in refits.items()}
    return refits, faults


def _by_ratio(rest: Sampler, whole: Mass, tolerance: float) -> tuple[Refit, list[Notice]]:
    part = log_mass(rest, rest.warm_up(1, rest.options.min_ess), tolerance, rest.deadline)
    return Refit(whole.log - part.log, part.mcse), part.faults


def _by_average(
    rest: Sampler, units: Units, unit: int, tolerance: float
) -> tuple[Refit, list[Notice]]:
    chains, rounds = Chains(rest), []

    def measure() -> float:
        values = units.block(chains.flat)(slice(unit, unit + 1))
        rounds.append(Refit.of(values.reshape(chains.theta.shape[:2])))
        return (rounds[-1].mcse / tolerance) ** 2 if math.isfinite(rounds[-1].mcse) else 4.0

    chains.sample(rest.deadline, measure)
    return rounds[-1], chains.faults


IMPROPER_REFIT = Notice(
    "improper_posterior",
    "With part of the data left out the posterior is improper, so it predicts nothing. Give every"
    " parameter a proper prior.",
)


def _out_of_time(done: int, count: int) -> Notice:
    message = (
        f"There was time for {done:,} of the {count:,} refits that LOO needs. Raise"
        " sampler.max_seconds."
    )
    return Notice("time_limit", message)
