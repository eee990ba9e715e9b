"""Puts the models' pointwise values side by side, to rank and to stack them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from core.arrays import Array
from core.criteria.criterion import Criterion
from core.criteria.ranking import Rank, rank, stacking
from core.evaluate import Evaluation
from core.model import Model

BY_GROUP = ("loo", "waic")  # the criteria that `leave_out` changes


@dataclass(frozen=True)
class Paired:
    """One criterion of every model, pointwise on the same units, which occur `weights` times."""

    criteria: dict[str, Criterion]
    weights: Array | None

    def scored(self) -> int:
        """For how many models it exists."""
        return sum(each.deviance is not None for each in self.criteria.values())

    def ranking(self) -> list[Rank]:
        return rank(self.criteria, self.weights)

    def stacking(self) -> dict[str, float | None]:
        return stacking(self.criteria, self.weights)


def pair(
    criterion: str,
    models: Mapping[str, Model],
    evaluations: Mapping[str, Evaluation],
    by_group: bool,
) -> Paired:
    """Ties will fall in the order of `models`."""
    found = {name: evaluations[name].criteria[criterion] for name in models}
    if by_group and criterion in BY_GROUP:
        return Paired(found, None)
    unmerged = {name: _on_rows(each, models[name]) for name, each in found.items()}
    return Paired(unmerged, next(iter(models.values())).weights)


def _on_rows(criterion: Criterion, model: Model) -> Criterion:
    """Each model merges the rows that are alike in its own columns. This undoes that."""
    if criterion.pointwise is None:
        return criterion
    return replace(criterion, pointwise=criterion.pointwise[model.distinct_row])
