"""Independent proposals in opposite pairs, whose errors cancel in a mean."""

import numpy as np

from core.arrays import Array
from core.sample.moves.independence import IndependenceMove
from core.sample.proposal import Proposal
from core.sample.target import Target


class AntitheticMove(IndependenceMove):
    """Each walker carries a partner, distributed as the proposal's `opposite` of it. Two moves
    take turns, and each leaves that joint distribution as it is.

    The first offers a new pair. Its leader is chosen by the ratios of target to proposal, so the
    odds are those of the pairs' summed ratios, in which a skew cancels. The second offers to
    trade places with the partner, and costs nothing.
    """

    name = "antithetic"

    def __init__(
        self,
        target: Target,
        rng: np.random.Generator,
        proposal: Proposal,
        pairs: Array,
        log_density: Array,
        log_proposal: Array,
    ) -> None:
        """`pairs` are the walkers' starting points and then their partners'."""
        super().__init__(target, rng, proposal)
        # The points with their log densities and log ratios. Rows 2i and 2i + 1 are a pair.
        self._pool = _paired(pairs, log_density, log_proposal)
        self._leaders: list[Array] = []  # the rows to offer at each coming turn
        self._at = self._next = np.arange(0, len(pairs), 2)
        self._trading = False

    def offer(self, points: Array, log_density: Array) -> tuple[Array, Array, Array]:
        if points is not self._known:
            self._pair_up(points, log_density)
        if not self._trading and not self._leaders:
            self._draw_ahead(len(points))
        pool, densities, ratios, sums = self._pool
        self._next, odds = (self._at ^ 1, ratios) if self._trading else (self._leaders.pop(), sums)
        self._trading = not self._trading
        return pool.take(self._next, 0), densities[self._next], odds[self._next] - odds[self._at]

    def on_accept(self, accepted: Array, points: Array) -> None:
        self._known, self._at = points, np.where(accepted, self._next, self._at)

    def _pair_up(self, points: Array, log_density: Array) -> None:
        """New partners for the walkers that another move has shifted."""
        moved = np.flatnonzero((self._pool[0][self._at] != points).any(axis=1))
        if len(moved):
            partners = self.proposal.opposite(points[moved], self.rng)
            densities = np.append(log_density[moved], self.target.log_density(partners))
            rows = np.column_stack([self._at[moved], self._at[moved] ^ 1]).ravel()
            pairs = np.vstack([points[moved], partners])
            new = _paired(pairs, densities, self.proposal.log_density(pairs))
            for column, values in zip(self._pool, new, strict=True):
                column[rows] = values

    def _draw_ahead(self, walkers: int) -> None:
        points = self.proposal.draw_pairs(self.rng, (self.ahead + 1) // 2 * walkers)
        self.queue(points, self.target.log_density(points), self.proposal.log_density(points))

    def queue(self, pairs: Array, log_density: Array, log_proposal: Array) -> None:
        """Draws of the proposal and then their opposites, as the offers of whole turns."""
        _, _, ratios, sums = new = _paired(pairs, log_density, log_proposal)
        self._record(ratios)
        walkers = len(self._at)
        turns = len(pairs) // 2 // walkers
        second = ratios[1::2] - sums[1::2] > -self.rng.standard_exponential(turns * walkers)
        leaders = 2 * np.arange(walkers, (turns + 1) * walkers) + second
        held = np.column_stack([self._at, self._at ^ 1]).ravel()
        self._pool = [np.concatenate([a[held], b]) for a, b in zip(self._pool, new, strict=True)]
        self._at, self._leaders = 2 * np.arange(walkers), list(leaders.reshape(turns, walkers))


def _paired(points: Array, densities: Array, log_proposal: Array) -> list[Array]:
    """Rows for the pool, from points that are followed by their partners."""
    ratios = np.fmax(densities - log_proposal, -np.inf)
    order = np.arange(len(points)).reshape(2, -1).T.ravel()
    sums = np.logaddexp(*ratios.reshape(2, -1)).repeat(2)
    return [points.take(order, 0), densities[order], ratios[order], sums]
