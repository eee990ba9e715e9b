"""Against which columns a fit can be drawn."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from core.exhibits.fitted import Fitted
from core.exhibits.rows import filled_at, some_rows
from core.language.syntax import Node
from core.model import Model
from core.model.build import reading_of
from core.model.statement import Statement
from core.model.terms import FACTOR_CALLS

MOST_SERIES, _MOST_LEVELS = 6, 12


@dataclass(frozen=True)
class Layout:
    """With neither `x` nor `by`, the response is drawn against its fitted value."""

    x: str | None = None  # a numeric column
    by: str | None = None  # a factor
    trials: str | None = None  # the column of which the response is drawn as a share
    constant: bool = False  # whether every row has the same distribution


def predictors_of(model: Model) -> dict[str, bool]:
    """Its columns, and whether each is used only as a number."""
    table = model.frame.table
    reading = reading_of(model.spec, table, model.path)
    if isinstance(reading, Statement):
        trees = [reading.body, *reading.priors.values()]
    else:
        trees = list(reading.sides.values())
    factors = {name for tree in trees for part in _levelled(tree) for name in part.names()}
    return {name: name not in factors and table[name].labels is None for name in reading.columns}


def layout_of(fits: Collection[Fitted]) -> Layout | None:
    """One that suits all the models, if their columns are few enough."""
    numeric: dict[str, bool] = {}
    for each in fits:
        for name, is_number in predictors_of(each.model).items():
            numeric[name] = is_number or numeric.get(name, False)
    if trials := next(filter(None, map(trials_of, fits)), None):
        del numeric[trials]
    frame = next(iter(fits)).model.frame
    numbers, factors = (
        [name for name in numeric if numeric[name] is kind] for kind in (True, False)
    )
    if len(numbers) > 1 or len(factors) > 1:
        return None
    if factors and len(frame[factors[0]].levels[0]) > (MOST_SERIES if numbers else _MOST_LEVELS):
        return None
    return Layout(next(iter(numbers), None), next(iter(factors), None), trials, not numeric)


def trials_of(fitted: Fitted) -> str | None:
    """The column that holds a binomial's trials."""
    model = fitted.model
    assert model.law
    assert fitted.theta is not None
    if any(single.family.name != "binomial" for single in model.law.singles()):
        return None
    rows = some_rows(model, 200)
    filled = filled_at(model, fitted.theta[:1], rows)
    ((trials,),) = filled.at(next(filled.law.singles()).arguments[:1])
    columns = predictors_of(model)
    return next((x for x in columns if np.array_equal(model.frame[x].values[rows], trials)), None)


def _levelled(tree: Node) -> Iterable[Node]:
    for node in tree.walk():
        if node.kind == "index" or node.is_call(*FACTOR_CALLS):
            yield from node.children
        elif node.is_chain("|", "||"):
            yield from node.children[1:]
