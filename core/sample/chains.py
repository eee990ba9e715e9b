"""Draws of all of a model's parameters, as the user named them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from core.arrays import Array
from core.deadline import Deadline, OutOfTimeError
from core.errors import Notice, check_level
from core.groups.sampling import with_effects
from core.kernel.tiles import KERNEL_CELLS, cut, spread
from core.sample.census import PARAMETERS
from core.sample.diagnostics import Summary, mixing, summarise
from core.sample.moves import AntitheticMove
from core.sample.run import Draws, as_chains
from core.sample.sampler import Sampler
from core.sample.stopping import mixing_shortfall, sample_until
from core.sample.tails import finite_moments

_RESOLUTION = 1e-14  # relative; a float64 tells hardly anything smaller apart
_FEWEST_DRAWS = 32  # turned on their side at once


class Chains:
    """After `sample`, `theta` is chains × draws × parameters, and `faults` says why it may not be
    the posterior. `summary` covers the parameters, then the derived quantities."""

    theta: Array
    quantities: Array  # the parameters, then the derived ones: quantities × chains × draws
    summary: Summary
    faults: list[Notice]
    moments: Array  # of each parameter, how many of its mean and sd exist

    def __init__(self, sampler: Sampler, beta: float = 1.0, level: float = 0.95) -> None:
        check_level(level)
        self.sampler, self.model, self.level = sampler, sampler.model, level
        ess, exact = sampler.options.min_ess, sampler.integrated.exact
        self.warm = sampler.warm_up(beta, ess) if exact else sampler.outline(beta)
        self.warm.reach_far(PARAMETERS)
        effects = self.model.effects
        self.draws: Draws = with_effects(sampler, self.warm, ess) if effects else self.warm.run

    @property
    def flat(self) -> Array:
        """Draws × parameters, the chains laid end to end."""
        return self.theta.reshape(math.prod(self.theta.shape[:2]), self.theta.shape[2])

    @property
    def fixed_points(self) -> Array:
        """Draws × the sampler's own coordinates, without any group effects."""
        return np.concatenate(self.draws.points[:, :, : self.model.fixed])

    def sample(self, deadline: Deadline, also: Callable[[], float] = lambda: 0.0) -> None:
        """Until the parameters are well mixed and `also`, a further shortfall, is at most 1."""

        def shortfall() -> float:
            self._read()
            own = slice(len(self.model.names))
            ess = self.summary.ess_bulk[own]
            if AntitheticMove.name in self.draws.moves:  # it does nothing for intervals and sds
                ess = np.fmin(ess, self.summary.ess_tail[own])
            needed = mixing_shortfall(ess, self.summary.r_hat[own], self.sampler.options.min_ess)
            return needed if needed > 1 and not deadline.passed else max(needed, also())

        self.faults = sample_until(self.draws, shortfall, deadline)
        if self.faults:
            also()  # the last round may have skipped it
        self.faults += [*([] if self.faults else self.warm.faults), *self._unresolved()]
        try:
            self.moments = finite_moments(self.model, self.warm, self.flat)
        except OutOfTimeError as error:
            self.moments = np.full(len(self.model.names), 2)
            self.faults = self.faults or [error.notice]

    def _read(self) -> None:
        folding, space = self.warm.folding, self.model.space
        chains, draws, size = (folded := as_chains(self.draws.points)).shape
        points = folding.unfold_signs(folded.reshape(chains * draws, size), self.sampler.rng)
        found = np.empty((space.size + len(self.model.derived), len(points)))

        def fill(blocks: Sequence[slice]) -> list[None]:
            for some in blocks:
                found[: space.size, some] = space.constrain(points[some]).T
            return []

        spread(fill, cut(len(points), max(KERNEL_CELLS // max(size, 1), _FEWEST_DRAWS)))
        self.theta = found[: space.size].T.reshape(chains, draws, space.size)
        for row, each in zip(found[space.size :], self.model.derived.values(), strict=True):
            row[:] = each.value(self.flat)
        self.quantities = found.reshape(-1, chains, draws)
        self.summary = summary = summarise(self.quantities, self.level)
        for flip in folding.flips:  # random signs would pass for good mixing
            ess, r_hat = mixing(np.moveaxis(folded[:, :, flip], 2, 0))
            own = space.free[flip]
            summary.ess_bulk[own] = np.minimum(summary.ess_bulk[own], ess)
            summary.r_hat[own] = np.maximum(summary.r_hat[own], r_hat)

    def _unresolved(self) -> list[Notice]:
        """Draws that press against what floating point can hold, where the rest is cut off."""
        model, theta = self.model, self.flat
        own = slice(len(model.names))
        pressed = self.summary.sd[own] <= _RESOLUTION * np.abs(self.summary.mean[own])
        for bounds in (model.lower, model.upper):
            some = np.flatnonzero(np.isfinite(bounds))
            gaps = np.abs(theta[:, some] - bounds[some])
            pressed[some] |= (gaps < 1e-300 + _RESOLUTION * np.abs(bounds[some])).mean(
                axis=0
            ) > 0.002
        pressed |= ~(self.summary.sd[own] < 1e100)
        if not pressed.any():
            return []
        names = ", ".join(np.array(model.names)[pressed][:10])
        message = (
            f"The draws of {names} reach the limits of floating point, so the posterior is improper"
            " (as after a perfect fit) or too extreme to compute. Give firmer priors."
        )
        return [Notice("beyond_precision", message)]
