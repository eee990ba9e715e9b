"""The log of the data's marginal probability, to a wanted precision."""

import math
from dataclasses import dataclass

import numpy as np

from core.deadline import Deadline
from core.errors import Notice
from core.evaluation.quadrature import correction
from core.sample.diagnostics import mixing
from core.sample.mass import Bridge
from core.sample.proposal import Proposal
from core.sample.run import Run, as_chains
from core.sample.sampler import Sampler, Warm
from core.sample.stopping import mixing_shortfall, sample_until

_POOR = 0.1  # nats of error, at which a better proposal costs less than more draws


@dataclass(frozen=True)
class Mass:
    log: float
    mcse: float
    faults: list[Notice]


def log_mass(sampler: Sampler, warm: Warm, tolerance: float, deadline: Deadline) -> Mass:
    """From a run over the fixed coordinates at β = 1, which it extends as needed."""
    if not sampler.model.fixed:
        gain = correction(sampler.integrated, warm.run, tolerance, deadline)[0]
        return Mass(float(warm.run.log_prob[0, 0] + gain), 0.0, [])
    bridge, rounds = Bridge(warm.run, sampler.rng), []
    if not warm.annealed and not bridge.log_mass()[1] < _POOR and _recentre(warm.run):
        bridge = Bridge(warm.run, sampler.rng)

    def measure() -> float:
        rounds.append(bridge.log_mass())
        error = rounds[-1][1]
        needed = (error / tolerance) ** 2 if math.isfinite(error) else 4.0
        return max(needed, unmixed(warm.run, sampler.options.min_ess))

    faults = sample_until(warm.run, measure, deadline) or list(warm.faults)
    value, error = rounds[-1]
    gain, doubt = correction(sampler.integrated, warm.run, tolerance, deadline)
    return Mass(value + gain + warm.folding.log_images, math.hypot(error, doubt), faults)


def _recentre(run: Run) -> bool:
    """Adds to the proposal the normal that has the target's curvature at the mean of the draws.

    In many dimensions the mode is far from the mass: a scale's is too low by d/2n. Draws that a
    proposal was fitted to would flatter it, so they make way for new ones.
    """
    assert run.proposal
    steps, mean, basis = run.points.shape[1], run.points.mean(axis=(0, 1)), run.proposal.roots[0]
    curvatures, axes = np.linalg.eigh(np.nan_to_num(-run.target.surface.hessian(mean, basis)))
    if not curvatures.min() > 0:
        return False
    run.extend(steps)
    if run.points.shape[1] < 2 * steps:  # out of time
        return False
    run.keep(slice(steps, None))
    centred = Proposal.single(mean, basis @ axes / np.sqrt(curvatures))
    run.proposal = run.proposal.joined(centred, 0.8)
    return True


def unmixed(run: Run, min_ess: float) -> float:
    """The factor by which the draws must grow for every coordinate to be well mixed."""
    return mixing_shortfall(*mixing(np.moveaxis(as_chains(run.points), 2, 0)), min_ess)
