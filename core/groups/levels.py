"""The likelihood of whole groups, for the criteria that predict new ones."""

import numpy as np

from core.algebra.functions import LOG_ROOT_2PI
from core.arrays import Array
from core.errors import InputError, Path
from core.groups.joint import Joint
from core.groups.laplace import anchored, find_mode
from core.groups.parallel import in_parallel
from core.groups.quadrature import gains, is_correctable
from core.groups.scatter import Scatter
from core.kernel.rowsum import RowSum
from core.kernel.tiles import TILE_CELLS, cut
from core.model.frame import require_column
from core.model.model import Model


class ByGroup:
    """Called with walkers × fixed coordinates, it gives each level's log-likelihood with its
    effects integrated out, as walkers × `levels`. They add up to the marginal log-likelihood.

    `field` is where the request names the column, for errors.
    """

    def __init__(self, model: Model, column: str, field: Path = ("leave_out",)) -> None:
        frame, self._model = model.frame, model
        labels, codes = frame[require_column(frame.table, column, field)].levels
        fitted = np.flatnonzero(model.weights)
        if (missing := fitted[codes[fitted] >= len(labels)]).size:
            cure = "every row needs a group to be left out with."
            frame.refuse(int(missing[0]), f"'{column}' is null", cure, column)
        seen, codes = np.unique(codes[fitted], return_inverse=True)
        self.levels = [labels[code] for code in seen]
        self.of_rows = np.full(len(model.weights), -1)  # the level of each fitted row
        self.of_rows[fitted] = codes
        self._rows = model.all_rows.take(fitted, model.weights[fitted])
        self._from_rows = Scatter(codes, self._rows.weights)
        self._joint = joint = anchored(model) if model.effects else None
        if joint:
            self._of_sets = self._owners(joint, self._rows, codes, column, field)
            owners = self._of_sets[joint.pattern.component]
            self._from_effects = Scatter(owners)
            self._priors = [
                (block, Scatter(owners[next(iter(block.reads.values()))], block.weights))
                for block in joint.priors
            ]

    def __call__(self, points: Array) -> Array:
        batches = cut(len(points), max(16, TILE_CELLS // self._rows.rows))
        if self._joint:
            batches = max(batches, self._joint.batches(len(points)), key=len)
        return np.vstack(in_parallel(lambda some: self._batch(points[some]), batches))

    def corrected(self, points: Array) -> Array:
        """The same, with quadrature in place of Laplace's approximation where it can be had."""
        totals = np.vstack([self(points).T, np.zeros(len(points))])
        if is_correctable(self._joint):
            np.add.at(totals, self._of_sets, gains(self._joint, points))
        return totals[:-1].T

    def _batch(self, points: Array) -> Array:
        totals = np.zeros((len(self.levels) + 1, len(points)))
        if joint := self._joint:
            theta = joint.parameters(points)
            mode = find_mode(joint, theta)
            volumes = LOG_ROOT_2PI - np.log(mode.factor.diagonal)
            self._from_effects.add(totals, np.where(mode.factor.definite, volumes, np.nan))
            for block, scatter in self._priors:
                scatter.add(totals, *block.run(block.calculus.value, theta, mode.effects))
            points = np.hstack([points, joint.coordinates(theta, mode.effects).T])
        self._from_rows.add(totals, self._rows.pointwise(self._model.space.constrain(points)).T)
        return totals[:-1].T

    def _owners(self, joint: Joint, rows: RowSum, codes: Array, column: str, field: Path) -> Array:
        """Each set of linked effects' level, or one past the last if it bears on no fitted row."""
        component = joint.pattern.component
        level = np.full(component.max() + 1, len(self.levels))
        reads = joint.standard.positions_read(rows)
        for positions in reads:
            level[component[joint.place[positions]]] = codes
        for positions in reads:
            owners = level[component[joint.place[positions]]]
            if (shared := np.flatnonzero(owners != codes)).size:
                row = shared[0]
                one, other = sorted((self.levels[codes[row]], self.levels[owners[row]]))
                detail = (
                    f"The levels '{one}' and '{other}' of '{column}' share a group effect, through"
                    f" '{self._model.names[positions[row]]}', so neither is a new group without"
                    " the other. Leave out by a column in which every grouping is nested."
                )
                raise InputError("not_nested", detail, field)
        return level
