"""Metropolis–Hastings with proposals that do not depend on where a walker is."""

import numpy as np

from core.arrays import Array
from core.sample.moves.metropolis import MetropolisMove
from core.sample.proposal import Proposal, log_sum_exp
from core.sample.target import Target


class IndependenceMove(MetropolisMove):
    """Proposals for many steps are drawn and evaluated ahead, in one large batch."""

    name = "independence"

    def __init__(self, target: Target, rng: np.random.Generator, proposal: Proposal) -> None:
        super().__init__(target, rng)
        self.proposal = proposal
        self.ahead = 1  # steps in the next batch
        self._waiting: list[tuple[Array, ...]] = []
        self._known: Array | None = None  # the points whose ratios are in `_ratios`
        self._ratios = self._offered = np.empty(0)
        self._largest = self._log_total = self._log_squares = -np.inf  # of all ratios so far
        self._count = 0

    @property
    def longest_wait(self) -> float:
        """The largest ratio of target to proposal so far, over the mean one. A walker that lands
        there stays for about this many steps."""
        if not np.isfinite(self._log_total):
            return np.inf
        return float(np.exp(self._largest - self._log_total) * self._count)

    @property
    def quality(self) -> float:
        """From 0 to 1, how well the proposal covers the target. Acceptance alone misses the rare
        large ratios that hold walkers up."""
        if not np.isfinite(self._log_total):
            return 0.0
        share = np.exp(2 * self._log_total - self._log_squares) / self._count
        return min(self.acceptance, float(share))

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        if not self._waiting:
            self._draw_ahead(len(points))
        if points is not self._known:
            self._ratios = log_density - self.proposal.log_density(points)
        offered, density, self._offered = self._waiting.pop()
        return offered, density, self._offered - self._ratios

    def on_accept(self, accepted: Array, points: Array) -> None:
        self._known, self._ratios = points, np.where(accepted, self._offered, self._ratios)

    def _draw_ahead(self, walkers: int) -> None:
        points = self.proposal.draw(self.rng, self.ahead * walkers)
        density = self.target.log_density(points)
        ratios = density - self.proposal.log_density(points)
        by_step = (
            each.reshape(self.ahead, walkers, *each.shape[1:]) for each in (points, density, ratios)
        )
        self._waiting = list(zip(*by_step, strict=True))
        self._record(ratios)

    def _record(self, ratios: Array) -> None:
        self._largest = max(self._largest, ratios.max())
        self._log_total = float(np.logaddexp(self._log_total, log_sum_exp(ratios)))
        self._log_squares = float(np.logaddexp(self._log_squares, log_sum_exp(2 * ratios)))
        self._count += len(ratios)
