"""All the priors of a model, as one log density."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from core.algebra import Expr, add
from core.algebra.functions import barrier
from core.arrays import Array
from core.kernel.linear import Inputs
from core.kernel.predictor import Lookup, Predictor
from core.kernel.rowsum import RowSum
from core.kernel.surface import Total
from core.model.draft import Draft, Drawer
from core.model.draws import drawer_of, in_order
from core.model.joint import JOINT_PRIORS
from core.model.prior import Prior, confined, read_harmless, subject_of

_LOG_CONCAVE = ("normal", "laplace", "flat")
_WIDEST_MATRIX = 100  # past this many priors, two sums cost less than one dense matrix


class Priors:
    """Built once nothing more can narrow a parameter's range. A fault in a prior is refused here;
    the rest waits until it is needed, which for maximum likelihood is seldom."""

    def __init__(self, read: Sequence[Prior], draft: Draft) -> None:
        slots, self._draft = draft.slots, draft
        self._read = {prior.slot: confined(prior, draft) for prior in read}
        self._joint = [JOINT_PRIORS[s.shape](s, draft) for s in slots if s.shape in JOINT_PRIORS]
        self.texts = {s.key: s.text for s in slots if s.text is not None}  # to be sent back
        self.missing = {s.key: s.positions for s in slots if s.text is None}  # with no prior
        self.improper = [*{p.slot.key: 0 for p in self._read.values() if not p.family.proper}]
        self.nested = not all(prior.is_fixed for prior in read)  # whether any has an unknown in it
        if self.nested:
            _ = self.drawers  # refuses priors that depend on each other in a circle

    @cached_property
    def parts(self) -> list[RowSum]:
        """Of the parameters; they add up to the log prior."""
        parts = [*self._draft.joint_priors, *(part for part, _ in self._joint)]
        alike: dict[tuple[str, bool, bool], list[Prior]] = {}
        for prior in self._all:
            slot = prior.slot
            if prior.is_fixed and not isinstance(slot.subject, Expr):
                is_effect = slot.key.partition("[")[0] in self._draft.effects
                apart = slot.subject is not None and len(self._all) > _WIDEST_MATRIX
                alike.setdefault((prior.family.name, is_effect, apart), []).append(prior)
            else:
                parts.append(_alone(prior))
        parts += map(_together, alike.values())
        return [part for part in parts if part.variables or part.value(np.zeros((1, 0))).any()]

    @cached_property
    def drawers(self) -> list[Drawer]:
        drawers = [*self._draft.drawers, *(drawer for _, drawer in self._joint)]
        drawers += [drawer_of(prior) for prior in self._all if prior.family.proper]
        return in_order(drawers, self._draft)

    @property
    def log_concave(self) -> bool:
        simple = all(p.is_fixed and p.family.name in _LOG_CONCAVE for p in self._all)
        return simple and not (self._draft.joint_priors or self._joint)

    @property
    def heavy_tailed(self) -> bool:
        """Whether one of them may have no variance."""
        return any(map(_is_heavy_tailed, self._all))

    @property
    def surface(self) -> Total:
        return Total(self.parts)

    def draw(self, rng: np.random.Generator, fallback: Array) -> Array:
        """One draw for each row of `fallback`, which stands in where a prior is improper."""
        theta = fallback.copy()
        with np.errstate(all="ignore"):
            for drawer in self.drawers:
                drawer.draw(rng, theta)
        return theta

    @cached_property
    def _all(self) -> list[Prior]:
        slots = [slot for slot in self._draft.slots if slot.harmless or slot in self._read]
        return [self._read.get(slot) or read_harmless(slot) for slot in slots]


def _is_heavy_tailed(prior: Prior) -> bool:
    name = prior.family.name.removeprefix("half_")
    if name in ("student_t", "inverse_gamma"):
        return not prior.arguments[0].number > 2
    return name in ("cauchy", "flat")


def _alone(prior: Prior) -> RowSum:
    slot, family, inputs = prior.slot, prior.family, prior.inputs
    subject = slot.subject if isinstance(slot.subject, Expr) else inputs.bind(subject_of(slot))
    within = [family.within(subject, *prior.arguments)] if family.within else []
    density = family.log_density(subject, *prior.arguments) - prior.log_mass
    return RowSum(
        add(density, *map(barrier, [*prior.guards, *within])), inputs, np.ones(inputs.rows)
    )


def _together(priors: list[Prior]) -> RowSum:
    """Priors of one family with numeric arguments, as the rows of one sum."""
    counts = [len(prior.slot.positions) for prior in priors]
    inputs = Inputs(sum(counts))
    numbers = [[each.number for each in (prior.log_mass, *prior.arguments)] for prior in priors]
    log_mass, *arguments = map(inputs.bind, np.repeat(numbers, counts, axis=0).T)
    density = priors[0].family.log_density(inputs.bind(_stacked(priors)), *arguments)
    return RowSum(density - log_mass, inputs, np.ones(inputs.rows))


def _stacked(priors: list[Prior]) -> Predictor:
    """The subjects of the priors, one after another."""
    slots = [prior.slot for prior in priors]
    own = np.concatenate([slot.positions for slot in slots])
    mixed = [slot.subject.columns for slot in slots if isinstance(slot.subject, Predictor)]
    if not mixed:
        return Predictor(len(own), lookups=(Lookup(own),))
    columns = np.unique(np.concatenate([own, *mixed]))
    matrix, offset, first = 1.0 * (columns[:, None] == own), np.zeros(len(own)), 0
    for slot in slots:
        rows = slice(first, first := first + len(slot.positions))
        if isinstance(slot.subject, Predictor):
            matrix[columns.searchsorted(slot.subject.columns), rows] = slot.subject.matrix
            offset[rows] = slot.subject.offset
    return Predictor(len(own), columns, matrix, offset=offset)
