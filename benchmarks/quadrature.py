"""The sampled criteria of a model of up to three parameters, from a grid and SciPy's densities."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp

Array = NDArray[np.float64]
_POINTS = {1: 4000, 2: 700, 3: 110}  # along each axis
_NEGLIGIBLE = 22  # nats below the highest cell


@dataclass(frozen=True)
class Axis:
    log_prior: Callable[[Array], Array]
    low: float
    high: float
    logged: bool = False  # whether the cells are even in the logarithm


@dataclass(frozen=True)
class Grid:
    rows: Callable[..., Array]  # each parameter as cells × 1 -> log-likelihoods, cells × rows
    axes: Sequence[Axis]

    def criteria(self, n: int) -> dict[str, float]:
        """Deviances, and λ."""
        beta = 1 / np.log(n)
        _, weights, totals, _ = self._posterior(beta)
        mean = weights @ totals
        found = {"wbic": -2 * mean, "rlct": beta**2 * weights @ (totals - mean) ** 2}

        theta, weights, totals, log_mass = self._posterior(1)
        sums = np.zeros((4, n))
        for some, rows in self._blocks(theta):
            sums += weights[some] @ np.array([rows, rows**2, np.exp(rows), np.exp(-rows)])
        first, second, density, inverse = sums
        return found | {
            "dic": 2 * self.rows(*(weights @ theta)).sum() - 4 * weights @ totals,
            "waic": 2 * (second - first**2 - np.log(density)).sum(),
            "loo": 2 * np.log(inverse).sum(),
            "free_energy": -2 * log_mass,
        }

    def _posterior(self, beta: float) -> tuple[Array, Array, Array, float]:
        """The cells that matter, their weights and log-likelihoods, and the log of the mass."""
        box = np.array(
            [np.log([a.low, a.high]) if a.logged else [a.low, a.high] for a in self.axes]
        )
        full = _POINTS[len(self.axes)]
        for count in (full // 2, full // 2, full):  # each pass closes in on the mass
            widths = (box[:, 1] - box[:, 0]) / count
            lines = box[:, :1] + widths[:, None] * (np.arange(count) + 0.5)
            cells = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, len(box))
            theta = np.where([axis.logged for axis in self.axes], np.exp(cells), cells)
            totals = np.concatenate([rows.sum(axis=1) for _, rows in self._blocks(theta)])
            heights = beta * totals + np.log(widths).sum()
            for axis, values, cell in zip(self.axes, theta.T, cells.T, strict=True):
                heights += axis.log_prior(values) + axis.logged * cell
            kept = heights > heights.max() - _NEGLIGIBLE
            ends = np.array([cells[kept].min(axis=0) - widths, cells[kept].max(axis=0) + widths])
            box = np.clip(ends.T, box[:, :1], box[:, 1:])
        log_mass = float(logsumexp(heights))
        return theta[kept], np.exp(heights[kept] - log_mass), totals[kept], log_mass

    def _blocks(self, theta: Array) -> Iterator[tuple[slice, Array]]:
        for first in range(0, len(theta), 512):
            some = slice(first, first + 512)
            yield some, self.rows(*theta[some].T[:, :, None])
