"""The predictions for a batch of new rows, a block of rows at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from core.algebra import add, constant, symbol
from core.algebra.functions import exp
from core.arrays import Array
from core.kernel.repeats import merge_repeats
from core.kernel.rowsum import RowSum, take_rows
from core.kernel.tiles import cut, spread
from core.prediction.batches import Batch
from core.prediction.density import log_mean_density
from core.prediction.filled import BLOCK_CELLS, Filled, arguments_of, fill
from core.prediction.levels import Cell, Levels
from core.prediction.means import conditional_mean, simulated_mean
from core.prediction.quantiles import quantiles
from core.prediction.scale import Scale

Fields = dict[str, Any]  # of a `Prediction`

_FEWEST_DRAWS = 128  # for a quantile; see `quantiles`
_MOST_REPEATS = 32
_LEVEL_CELLS = 2**18  # levels need no search, so few calls: their blocks can stay in cache
_DOMINANT = 0.25  # of the total deviation, which one draw has only if the mean is out of reach

_OUTSIDE = (
    "Some posterior draws put an argument of the distribution outside its domain in this row, or"
    " make it overflow. Use a link or a form that keeps it inside, or a row nearer the data."
)
_NO_MEAN = "The mean does not exist, or is too large: the tails are too heavy. Use the median."
_UNSTEADY = "A few draws dominate the mean, which may be infinite. Use the median."
_NO_FORMULA = "The expected value has no formula here: 'mean' is simulated, and has no interval."
_LABELS = "Labels have no mean. Use the probabilities."
_UNORDERED = "Unordered levels have no mean, median or interval. Use the probabilities."
_UNBOUNDED = "A quantile is infinite, or too large to compute."


@dataclass(frozen=True)
class Forecaster:
    """Gives the fields of each row but its density."""

    level: float
    levels: Levels | None
    whole: bool  # whether the response column holds whole numbers alone

    def predict(self, batch: Batch, theta: Array, rng: np.random.Generator) -> list[Fields]:
        law = batch.law
        if law is None:
            return [{}] * len(batch.positions)
        kept, codes = _distinct(batch)
        cells = (_LEVEL_CELLS if self.levels else BLOCK_CELLS) // max(
            1, len(arguments_of(law)) // 4
        )
        blocks = cut(len(kept), cells // len(theta))

        @np.errstate(all="ignore")
        def share(jobs: Sequence[tuple[slice, np.random.Generator]]) -> list[Fields]:
            found = []
            for block, own in jobs:
                rows = kept[block]
                filled = fill(law, take_rows(batch.inputs, rows), theta, len(rows))
                found += self._block(filled, batch.scale.take(rows), len(kept), own)
            return found

        found = spread(share, list(zip(blocks, rng.spawn(len(blocks)), strict=True)))
        return [found[code] for code in codes.tolist()]

    @property
    def _points(self) -> tuple[float, float, float]:
        return (1 - self.level) / 2, 0.5, (1 + self.level) / 2

    def _block(
        self, filled: Filled, scale: Scale, distinct: int, rng: np.random.Generator
    ) -> list[Fields]:
        found: list[Fields] = [{"cause": _OUTSIDE}] * filled.shape[1]
        if (valid := np.flatnonzero(filled.valid)).size:
            filled, scale = filled.take(filled.shape[0], valid), scale.take(valid)
            if self.levels:
                some = self._of_levels(filled, self.levels)
            else:
                some = self._of_numbers(filled, scale, BLOCK_CELLS // distinct, rng)
            for row, fields in zip(valid.tolist(), some, strict=True):
                found[row] = fields
        return found

    def _of_numbers(
        self, filled: Filled, scale: Scale, effort: int, rng: np.random.Generator
    ) -> list[Fields]:
        """`effort` is how many cells each row may have as a matter of course."""
        if formula := conditional_mean(filled.law, scale):
            (means,) = filled.at([formula], scale.data)
        else:
            repeats = int(np.clip(effort // filled.shape[0], 1, _MOST_REPEATS))
            means = simulated_mean(filled, scale, repeats, rng)
        found = self._expected(means, bounded=False)
        points = np.sort(scale(quantiles(filled, self._points, max(effort, _FEWEST_DRAWS), rng)), 0)
        number: Callable[[float], Cell] = round if self.whole and filled.law.discrete else float
        for fields, row in zip(found, points.T.tolist(), strict=True):
            if formula is None and "mean" in fields:
                fields |= {"mean_interval": None, "cause": _NO_FORMULA}
            lower, median, upper = (number(x) if abs(x) < np.inf else None for x in row)
            fields |= {"median": median, "interval": (lower, upper)}
            if lower is None or upper is None:
                fields["cause"] = f"{fields.get('cause', '')} {_UNBOUNDED}".strip()
        return found

    def _of_levels(self, filled: Filled, levels: Levels) -> list[Fields]:
        masses = filled.at([exp(filled.law.log_density(constant(code))) for code in levels.codes])
        masses = [np.fmax(each, 0) for each in masses]  # NaN where both cuts underflow
        shares = np.array([each.mean(axis=0) for each in masses])
        found: list[Fields]
        if levels.scores is None:
            found = [{"cause": _LABELS if levels.ordered else _UNORDERED} for _ in shares.T]
        else:
            means = sum(score * each for score, each in zip(levels.scores, masses, strict=True))
            found = self._expected(np.asarray(means), bounded=True)
        cumulative = shares.cumsum(axis=0)[:-1]
        points = np.array([(cumulative < point).sum(axis=0) for point in self._points])
        for fields, own, row in zip(found, shares.T.tolist(), points.T.tolist(), strict=True):
            fields["probabilities"] = dict(zip(levels.labels, own, strict=True))
            fields["most_likely"] = levels.cells[own.index(max(own))]
            if levels.ordered:
                lower, median, upper = (levels.cells[each] for each in row)
                fields |= {"median": median, "interval": (lower, upper)}
        return found

    def _expected(self, means: Array, bounded: bool) -> list[Fields]:
        """The mean of each row, and the interval of its expected value, from draws × rows."""
        ordered = np.array(means.T, order="C")
        ordered.sort(axis=1)
        mean = ordered.mean(axis=1)
        lower, median, upper = (_sorted_quantile(ordered, point) for point in self._points)
        half = ordered.shape[1] // 2
        deviation = ordered[:, -half:].sum(axis=1) - ordered[:, :half].sum(axis=1)
        largest = np.maximum(ordered[:, -1] - median, median - ordered[:, 0])
        unsteady = (largest > _DOMINANT * deviation + 1e-6 * np.abs(median)) & (not bounded)
        found: list[Fields] = []
        for value, *ends, wild in np.array([mean, lower, upper, unsteady]).T.tolist():
            if not abs(value) < np.inf:
                found.append({"cause": _NO_MEAN})
            elif wild:
                found.append({"mean_interval": tuple(ends), "cause": _UNSTEADY})
            else:
                found.append({"mean": value, "mean_interval": tuple(ends)})
        return found


@np.errstate(all="ignore")
def log_densities(batch: Batch, theta: Array, rows: Array) -> Array:
    """The log of the posterior mean of the density, in some rows of the batch."""
    inputs = take_rows(batch.inputs, rows)
    merged, codes = merge_repeats(RowSum(batch.log_density, inputs, np.ones(len(rows))))
    found = log_mean_density(merged, theta)
    return found if codes is None else found[codes]


def _distinct(batch: Batch) -> tuple[Array, Array]:
    """One row for each set that has the same prediction, and each row's place among those."""
    assert batch.law
    count = len(batch.positions)
    names = sorted({name for each in arguments_of(batch.law) for name in each.symbols})
    sources = [*(batch.inputs[name] for name in names), *batch.scale.data.values()]
    inputs = {f"s{i}": source for i, source in enumerate(sources)}
    codes = merge_repeats(RowSum(add(*map(symbol, inputs)), inputs, np.ones(count)))[1]
    if codes is None:
        return np.arange(count), np.arange(count)
    return np.unique(codes, return_index=True)[1], codes


def _sorted_quantile(ordered: Array, level: float) -> Array:
    below, share = divmod(level * (ordered.shape[1] - 1), 1)
    first, second = ordered[:, int(below)], ordered[:, min(int(below) + 1, ordered.shape[1] - 1)]
    return first + share * (second - first)
