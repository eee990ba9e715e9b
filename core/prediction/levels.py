"""A response that takes one of a few levels."""

from contextlib import suppress
from dataclasses import dataclass

from core.model import Model
from core.prediction.scale import scale_of

Cell = int | float | bool | str


@dataclass(frozen=True)
class Levels:
    codes: list[int]  # as the distribution sees them
    labels: list[str]
    cells: list[Cell]  # as the response column has them
    ordered: bool
    scores: list[float] | None  # what a mean is taken of, where there is one


def levels_of(model: Model) -> Levels | None:
    """Of an ordinal, a categorical or a Bernoulli response."""
    response, law = model.response, model.law
    if response is None or law is None:
        return None
    families = {single.family.name for single in law.singles()}
    column, scale = model.frame[response.column], scale_of(model)
    if response.levels is not None:
        labels = list(response.levels)
    elif families == {"bernoulli"} and scale.is_identity:
        labels = list(column.labels or ()) if scale.undone and column.is_factor else ["0", "1"]
    else:
        return None
    cells: list[Cell] = list(labels)
    if column.is_factor and not column.is_text and scale.undone:
        cells = [label == "true" for label in labels]
    elif not (column.is_text and scale.undone):
        with suppress(ValueError):  # `levels` may name one that the data never has
            cells = [int(x) if x.lstrip("-").isdecimal() else float(x) for x in labels]

    if "bernoulli" in families:
        return Levels([0, 1], labels, cells, ordered=True, scores=[0, 1])
    ordered = "categorical" not in families
    scores = list(map(float, cells)) if ordered and not isinstance(cells[0], str) else None
    return Levels(list(range(1, len(labels) + 1)), labels, cells, ordered, scores)
