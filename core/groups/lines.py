"""The directions in which a row pulls on its group effects, as the posterior draws show them."""

from dataclasses import dataclass

import numpy as np

from core.algebra import derivative
from core.arrays import Array
from core.groups.standard import Standard
from core.kernel.bound import Kernel
from core.kernel.rowsum import RowSum
from core.model.model import Model

_LEAST_SHARE = 0.15  # of a row's variance, for an effect to move, and all its rows with it
_DRAWS_FOR_PULLS = 100
_DRAWS_PER_REGRESSOR = 10


@dataclass(frozen=True)
class Lines:
    """One through each draw, for each of some rows. Those are the first axis of every array."""

    effects: Array  # the positions of those that the row reads
    moves: Array  # of each of them, as the pivot moves by 1
    pivots: Array
    # In the pivot's unconstrained coordinate. Moving a draw along the line leaves them in place.
    centres: Array
    sds: Array

    def take(self, rows: slice, draws: slice) -> "Lines":
        effects, moves, pivots, centres, sds = (each[rows] for each in vars(self).values())
        return Lines(effects, moves, pivots, centres[:, draws], sds)


def find_lines(
    model: Model, standard: Standard, rows: RowSum, theta: Array, count: int
) -> list[Lines]:
    """Were the posterior normal and the row's predictor one, only the place along the first line
    would matter to the row. A second spans the rest of its two chief effects. A move along either
    leaves the place along the other."""
    few = np.asfortranarray(theta[:: -(-len(theta) // _DRAWS_FOR_PULLS)])
    effects, pulls = _pulls(standard, rows, few)
    points = model.space.unconstrain(theta)
    free = points[:, model.space.coordinate[effects]]
    known = points[:, : model.fixed * (_DRAWS_PER_REGRESSOR * model.fixed < len(theta))]
    basis = np.linalg.qr(np.column_stack([np.ones(len(theta)), known]))[0]
    low, high = np.sort(free, axis=0)[[len(free) // 4, 3 * len(free) // 4]]
    tamed = free.clip(2 * low - high, 2 * high - low)  # or a heavy tail would rule the moments
    fitted = np.tensordot(basis, np.tensordot(basis.T, tamed, 1), 1)
    residuals = tamed - fitted
    covariances = np.einsum("dik,dil->ikl", residuals, residuals)

    order = np.argsort(-np.abs(pulls) * few[:, effects].std(axis=0), axis=1, kind="stable")
    chief = np.eye(effects.shape[1])[order.T[:count]]
    shares = np.abs(pulls * np.matvec(covariances, pulls))
    moving = (shares > _LEAST_SHARE * shares.sum(axis=1, keepdims=True)) | chief.any(axis=0)
    # Bounded effects move one at a time, since their lines are straight in other coordinates.
    bounded = np.isfinite([model.lower[effects], model.upper[effects]]).sum(axis=(0, 2)) > 0
    covariances[bounded] = np.eye(effects.shape[1])
    covariances *= moving[:, :, None] & moving[:, None]

    lines, each = list[Lines](), np.arange(rows.rows)
    gauge = np.where(bounded[:, None], chief[0], pulls * moving)
    for axis in chief:
        if lines:
            gauge = axis - gauge * np.vecdot(axis, lines[-1].moves)[:, None]
        moves = np.matvec(covariances, gauge)
        pivots = np.abs(gauge * moves).argmax(axis=1)
        moves /= moves[each, pivots, None]
        gauge = gauge / np.vecdot(moves, gauge)[:, None]
        centres = (free[:, each, pivots] - np.vecdot(free - fitted, gauge)).T
        sds = np.vecdot(residuals, gauge).std(axis=0)[:, None]
        lines.append(Lines(effects, moves, effects[each, pivots], centres, sds))
    return lines


def _pulls(standard: Standard, rows: RowSum, theta: Array) -> tuple[Array, Array]:
    """The effects that each row reads, and its mean gradient by them, with each draw's turned to
    the same side. An effect that is read twice has it all in its first place."""
    reads = [(name, at) for name, each in rows.inputs.items() for at in standard.lookups(each)]
    effects = np.array([lookup.index for _, lookup in reads]).T
    firsts = Kernel([derivative(rows.expression, name) for name, _ in reads], rows.inputs)(theta)
    pulls, each = np.zeros((len(theta), *effects.shape)), np.arange(rows.rows)
    for first, (_, (index, factor)) in zip(firsts, reads, strict=True):
        place = (effects == index[:, None]).argmax(axis=1)
        pulls[:, each, place] += np.nan_to_num(first if factor is None else first * factor)
    strongest = np.abs(pulls).mean(axis=0).argmax(axis=1)
    return effects, (pulls * np.sign(pulls[:, each, strongest, None])).mean(axis=0)
