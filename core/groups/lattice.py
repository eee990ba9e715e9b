"""A row's density given the other rows, with the effects summed out along a line or a plane.

The nodes are a lattice that holds the posterior draw itself. Given the lattice, the draw is at each
node with a chance in proportion to the density there. So the sum has no error of quadrature: a
coarse lattice, or a poor direction, makes the importance ratios less even, but keeps their mean.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from core.algebra import evaluate
from core.algebra.special import logaddexp
from core.arrays import Array
from core.deadline import Deadline
from core.groups.lines import Lines, find_lines
from core.groups.parallel import in_parallel
from core.groups.standard import Standard
from core.kernel.predictor import Predictor
from core.kernel.rowsum import RowSum
from core.kernel.tiles import KERNEL_CELLS, cut
from core.model.model import Model
from core.model.space import Space
from core.model.transforms import box_transforms
from core.sample.proposal import log_sum_exp

# A node lies at width × sinh(x) from its line's centre, so that a few reach far into the tails.
_WIDTH = 2.0  # posterior sds
_SPACING = {1: 0.5, 2: 0.7}  # of x, on a line and in a plane
_FARTHEST = 30  # nodes, on either side
_NEGLIGIBLE = 1e-3  # the share of a sum at which a node is its last
_FEWEST_DRAWS = 32  # in a tile


def by_lattice(
    model: Model, standard: Standard, chosen: Array, theta: Array, axes: int, deadline: Deadline
) -> Array:
    """As draws × the `chosen` rows. It is NaN where the sum has no end, or time has run out."""
    own, theta = model.rows.take(chosen, np.ones(len(chosen))), np.asfortranarray(theta)
    lines = find_lines(model, standard, own, theta, axes)
    priors = [part for part in model.priors.parts if standard.positions_read(part)]
    parts = [own, *map(standard.inner, [model.rows, *priors])]
    touched = [sparse.eye_array(own.rows, format="csr")]
    touched += [_touched(standard, part, lines) for part in parts[1:]]
    touched[1] -= sparse.csr_array((own.weights, chosen, range(own.rows + 1)), touched[1].shape)
    found = np.full((own.rows, len(theta)), np.nan)

    def fill(rows: slice) -> None:
        sums = [each[rows] for each in touched]
        for draws in cut(
            len(theta), max(2 * KERNEL_CELLS // sum(s.nnz for s in sums), _FEWEST_DRAWS)
        ):
            if deadline.passed:
                return
            near, some = [each.take(rows, draws) for each in lines], theta[draws]
            pairs = [(part, each) for part, each in zip(parts, sums, strict=True) if each.nnz]
            totals = _totals(
                [_Axis(model, each, some, _SPACING[axes]) for each in near],
                [_Moved(standard, *pair, near, some) for pair in pairs],
            )
            found[rows, draws] = totals[0] - totals[1]

    tiles = np.sum([each.indptr[1:] for each in touched], axis=0) * len(theta) // KERNEL_CELLS
    starts = np.flatnonzero(np.diff(tiles, prepend=-1, append=-1)).tolist()
    in_parallel(fill, [*map(slice, starts, starts[1:])])
    return found.T


def _touched(standard: Standard, part: RowSum, lines: list[Lines]) -> sparse.csr_array:
    """Lines × rows: the weights of the rows that read an effect which moves."""

    def marks(positions: Array, marked: Array) -> sparse.csr_array:
        cells = np.nonzero(marked)[0], positions[marked]
        return sparse.csr_array((marked[marked], cells), (len(positions), len(standard.is_effect)))

    reads = np.array(standard.positions_read(part)).T
    moving = np.any([each.moves for each in lines], axis=0)
    met = marks(lines[0].effects, moving) @ marks(reads, reads >= 0).T
    return sparse.csr_array((part.weights[met.indices], met.indices, met.indptr), met.shape)


class _Moved:
    """Sums of some rows, as lines × draws, once each line's pivot has taken its step."""

    def __init__(
        self,
        standard: Standard,
        part: RowSum,
        sums: sparse.csr_array,
        lines: list[Lines],
        theta: Array,
    ) -> None:
        self._expression = part.expression
        self._line = line = np.repeat(np.arange(sums.shape[0]), np.diff(sums.indptr))
        self._sums = sparse.csr_array((sums.data, np.arange(sums.nnz), sums.indptr))
        self._values: dict[str, Array] = {}
        self._slopes: dict[str, Array] = {}
        effects, moves = lines[0].effects[line], np.array([each.moves[line] for each in lines])
        for name, each in part.take(sums.indices, sums.data).inputs.items():
            if isinstance(each, Predictor):
                self._values[name] = np.ascontiguousarray(each.values(theta).T)
            else:
                self._values[name] = theta[:, each] if isinstance(each, int) else each[:, None]
            for index, factor in standard.lookups(each):
                slopes = np.vecdot(moves, effects == index[:, None])
                slopes *= 1 if factor is None else factor
                self._slopes[name] = self._slopes.get(name, 0) + slopes[:, :, None]

    def __call__(self, steps: Sequence[Array]) -> Array:
        values = self._values.copy()
        for name, slopes in self._slopes.items():
            for slope, step in zip(slopes, steps, strict=True):
                moved = step.take(self._line, axis=0)
                moved *= slope
                values[name] = np.add(moved, values[name], out=moved)
        return self._sums @ evaluate([self._expression], values)[0]


class _Axis:
    """The nodes on some lines."""

    def __init__(self, model: Model, lines: Lines, theta: Array, spacing: float) -> None:
        size, self._now, self._spacing = len(lines.pivots), theta.T[lines.pivots], spacing
        ends = model.lower[lines.pivots], model.upper[lines.pivots]
        self._space = Space(size, box_transforms(np.ones(size, bool), *ends), np.empty(0, int))
        self._centres, self._widths = lines.centres, _WIDTH * lines.sds
        offsets = (self._space.unconstrain(self._now.T).T - self._centres) / self._widths
        places = np.arcsinh(offsets) / spacing
        self._phases = places - (own := np.floor(places))
        reach = np.nan_to_num([own.min(), own.max()]).clip(-_FARTHEST, _FARTHEST)
        self._low, self._high = map(int, reach)

    def total(self, density: Callable[[Array], Array]) -> Array:
        """Over all nodes that hold a draw, and on outward while they matter. The log `density`,
        with the row and without it, is a function of the pivots' steps."""
        first = [self._node(density, k) for k in range(self._low, self._high + 1)]
        totals = log_sum_exp(np.array(first))
        for last, further in (
            (first[0], range(self._low - 1, -_FARTHEST, -1)),
            (first[-1], range(self._high + 1, _FARTHEST)),
        ):
            for k in further:
                if not _matters(last, totals).any():
                    break
                totals = logaddexp(totals, last := self._node(density, k))
            else:
                totals[:, _matters(last, totals)] = np.inf
        return totals

    def _node(self, density: Callable[[Array], Array], k: int) -> Array:
        x, space = self._spacing * (k + self._phases), self._space
        there, volume = self._centres + self._widths * np.sinh(x), np.cosh(x)
        if not space.is_identity:
            volume *= np.abs(space.push_forward(there.T, np.ones((space.size, 1)))[:, :, 0].T)
            there = space.constrain(there.T).T
        return np.fmax(density(there - self._now) + np.log(volume), -np.inf)  # NaN: out of range


def _totals(axes: list[_Axis], sums: list[_Moved], *steps: Array) -> Array:
    """The logs of the lattice's sums with and without the row, which is the first of `sums`."""
    if axes:
        return axes[0].total(lambda step: _totals(axes[1:], sums, *steps, step))
    row, *others = (each(steps) for each in sums)
    without = sum(others, np.zeros(row.shape))
    return np.array([without + row, without])


def _matters(node: Array, totals: Array) -> Array:
    """For each line, whether the node has a share of the posterior with the row, or without it."""
    ratios = np.fmax(totals - totals[0], -np.inf)
    weights = np.exp(ratios - ratios.max(axis=2, keepdims=True))
    shares = np.vecdot(weights, np.fmax(np.exp(node - totals), 0))
    return (shares > _NEGLIGIBLE * weights.sum(axis=2)).any(axis=0)
