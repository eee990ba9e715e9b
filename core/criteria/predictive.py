"""WAIC, LOO and DIC: how well the posterior will predict new rows.

found = predictive(lambda rows: matrix[:, rows], rows=n, draws=4000, chains=4, loo="every_row")
found.training_loss, found.waic(), found.loo(), found.dic(log_likelihoods_at_the_mean)
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from core.arrays import Array
from core.criteria.criterion import Criterion, finite, series_error
from core.criteria.pareto import largest_trusted_k
from core.criteria.sweep import EVEN_RATIOS, ByDraw, ByRow, Loo, Sweep, sweep
from core.errors import Notice, listed
from core.kernel.pointwise import Block

LARGEST_VARIANCE = 0.4  # past this, WAIC may drift from cross-validation (Vehtari et al. 2017)
_HOPELESS_VARIANCE = 2  # past this, cumulants beyond the third matter too
_LARGEST_DRIFT = 0.5  # in deviance
_FEWEST_CARRIERS = 5


@dataclass(frozen=True)
class Refit:
    """log p(row | the other rows) and its Monte Carlo error, from a fit without the row."""

    log_density: float
    mcse: float

    @classmethod
    def of(cls, log_likelihood: Array) -> "Refit":
        """From the row's log-likelihood at the draws of that fit, as chains × draws."""
        highest = log_likelihood.max()
        if not np.isfinite(highest):
            return cls(-np.inf, np.nan)
        densities = np.exp(log_likelihood - highest)
        mean = densities.mean()
        return cls(highest + np.log(mean), series_error(densities) / mean)


@dataclass(frozen=True)
class Predictive:
    """What one pass found. Its criteria carry the doubts that the log-likelihoods alone raise."""

    by_row: ByRow
    by_draw: ByDraw
    error: float
    weights: Array
    chains: int
    block: Block
    name: Callable[[int], str]
    reread: Callable[[Array, Loo], Sweep]  # some rows' importance ratios, at every draw

    @property
    def training_loss(self) -> float | None:
        return finite(-np.average(self.by_row.log_density, weights=self.weights))

    @property
    def suspects(self) -> Array:
        """The rows whose LOO importance sampling cannot be trusted, the worst first."""
        k = self.by_row.pareto_k
        heavy = k > largest_trusted_k(len(self.by_draw.mean))
        rows = np.flatnonzero(heavy & (self.by_row.largest_ratio > EVEN_RATIOS))
        return rows[np.argsort(-k[rows], kind="stable")]

    def every_pareto_k(self) -> Array:
        """For the rows of even ratios too, which takes a further pass."""
        return self.reread(np.arange(len(self.weights)), "every_row").by_row.pareto_k

    def steadying(self, rows: Array, log_likelihood: Array, earlier: Block) -> "Predictive":
        """With LOO for these ascending rows from draws × rows of log-likelihoods that have some
        parameters integrated out. The estimate is of the same density, and its ratios are far more
        even. `earlier` is `block` for these rows alone."""
        draws, weights = len(log_likelihood), self.weights[rows]
        new, series, _ = sweep(lambda some: log_likelihood[:, some], draws, weights, "every_row")
        changed = {}
        for name in ("ratio_variance", "left_out", "pareto_k", "largest_ratio"):
            changed[name] = getattr(self.by_row, name).copy()
            changed[name][rows] = getattr(new, name)
        replaced = sweep(earlier, draws, weights, "plain").by_draw.left_out
        left_out = self.by_draw.left_out - replaced + series.left_out

        def reread(some: Array, loo: Loo) -> Sweep:
            among = np.isin(some, rows)
            at = rows.searchsorted(some[among])
            steadied = _reread(lambda own: log_likelihood[:, own], draws, weights, at, loo)
            return self.reread(some[~among], loo).joined(steadied, among)

        return replace(
            self,
            by_row=replace(self.by_row, **changed),
            by_draw=replace(self.by_draw, left_out=left_out),
            reread=reread,
        )

    def unreached(self) -> list[Notice]:
        """Rows whose mean density rests on a handful of draws: it lies where the draws are not."""
        rows = np.flatnonzero(self.by_row.variance > _HOPELESS_VARIANCE)
        rows = rows[self.by_row.carriers[rows] < _FEWEST_CARRIERS]
        if not rows.size:
            return []
        message = (
            f"The density of {self.listed(rows)} rests on a handful of draws, so training_loss and"
            " WAIC are probably too high, by more than mcse says. Use loo instead."
        )
        return [Notice("unreached_rows", message)]

    def waic(self) -> Criterion:
        variance = self.by_row.variance
        if not np.isfinite(variance).all():
            return self._impossible("WAIC", variance)
        waic = self._criterion(variance, self.by_draw.variance - self.by_draw.log_density)
        rows = np.flatnonzero(variance > LARGEST_VARIANCE)
        if not self._drifts(rows):
            return waic
        message = (
            f"The posterior variance of the log-likelihood is above {LARGEST_VARIANCE} for "
            f"{self.listed(rows[np.argsort(-variance[rows])])}, reaching {variance.max():.3g}, "
            "so WAIC may be too hopeful. Use loo instead."
        )
        return waic.doubted(Notice("high_pointwise_variance", message), *self.unreached())

    def loo(self, refits: Mapping[int, Refit] | None = None) -> Criterion:
        """PSIS-LOO, with the rows in `refits` replaced by their exact values."""
        refits = refits or {}
        left_out, replaced = self.by_row.left_out.copy(), np.array(list(refits), int)
        left_out[replaced] = [refit.log_density for refit in refits.values()]
        series = self.by_draw.left_out - self.reread(replaced, "plain").by_draw.left_out
        if not np.isfinite(left_out).all():
            return self._impossible("LOO", left_out)
        errors = [self.weights[row] * refit.mcse for row, refit in refits.items()]
        loo = self._criterion(self.by_row.log_density - left_out, series, *errors)
        if not (rows := np.setdiff1d(self.suspects, list(refits), assume_unique=True)).size:
            return loo
        message = (
            f"Pareto k is above {largest_trusted_k(len(series)):.2g} for {self.listed(rows)}: "
            "leaving out such a row moves the posterior too far for importance sampling. Refit "
            "without it, use K-fold cross-validation, or try a model with heavier tails."
        )
        return loo.doubted(Notice("high_pareto_k", message))

    def dic(self, at_mean: Array, slope: Array | None = None) -> Criterion:
        """DIC, given each row's log-likelihood at the posterior mean.

        `slope` is each draw times the gradient of the summed log-likelihood at that mean. With it,
        `mcse` includes the error of the mean itself, which matters under a strong prior.
        """
        if not np.isfinite(self.by_row.mean).all():
            return self._impossible("DIC", self.by_row.mean)
        if not np.isfinite(at_mean).all():
            message = (
                "The log-likelihood is not finite at the posterior mean, so DIC does not exist. "
                "Use waic or loo instead."
            )
            return Criterion.absent(Notice("not_finite", message))
        series = 2 * self.by_draw.mean - (0 if slope is None else slope.ravel())
        dic = self._criterion(2 * (at_mean - self.by_row.mean), series, fit=at_mean)
        return dic if dic.penalty is None else dic.doubted(*self._odd_penalty(dic.penalty))

    def _odd_penalty(self, penalty: float) -> Iterator[Notice]:
        if penalty < -1e-9 * self.weights.sum():  # beyond rounding
            yield Notice(
                "negative_penalty",
                f"The effective number of parameters is negative ({penalty:.3g}): the posterior "
                "mean fits worse than a typical draw. Use waic or loo instead.",
            )
            return
        # The two agree in a regular model that contains the truth, which DIC assumes.
        other = self.weights @ self.by_row.variance
        if abs(penalty - other) > max(1, penalty / 2, other / 2):
            yield Notice(
                "penalties_disagree",
                f"DIC counts {penalty:.3g} effective parameters and WAIC {other:.3g}, so the "
                "model seems singular or misspecified. Use waic or loo instead.",
            )

    @np.errstate(over="ignore")
    def _criterion(
        self, penalties: Array, series: Array, *errors: float, fit: Array | None = None
    ) -> Criterion:
        pointwise = 2 * (penalties - (self.by_row.log_density if fit is None else fit))
        error = np.linalg.norm([series_error(series.reshape(self.chains, -1)), self.error, *errors])
        return Criterion.of_loss(
            self.weights @ pointwise,
            self.weights.sum(),
            mcse=2 * error,
            penalty=self.weights @ penalties,
            pointwise=pointwise,
            weights=self.weights,
        )

    def _drifts(self, rows: Array) -> bool:
        """Whether these rows part WAIC from cross-validation. The two agree to second order, and
        each row's deviances differ by two thirds of its third cumulant."""
        drift = 0.0
        for row in rows[np.argsort(-self.by_row.variance[rows])]:
            centred = self.block(slice(row, row + 1)) - self.by_row.mean[row]
            drift += self.weights[row] * 2 / 3 * abs(np.mean(centred**3))
            if drift > _LARGEST_DRIFT or self.by_row.variance[row] > _HOPELESS_VARIANCE:
                return True
        return False

    def _impossible(self, criterion: str, values: Array) -> Criterion:
        rows = self.listed(np.flatnonzero(~np.isfinite(values)))
        message = (
            f"Some draws give no probability to {rows}, so {criterion} does not exist. "
            "Use a model under which every row is possible."
        )
        return Criterion.absent(Notice("not_finite", message))

    def listed(self, rows: Array) -> str:
        return listed(rows.tolist(), word=self.name)


def predictive(
    block: Block,
    *,
    rows: int,
    draws: int,
    chains: int = 1,
    weights: Array | None = None,
    loo: Loo | None = None,
    name: Callable[[int], str] = lambda row: f"row {row + 1}",
) -> Predictive:
    """Read the pointwise log-likelihoods once, never holding more than a few rows of them.

    `block(some)` gives draws × those rows, unweighted, with equally long chains laid end to end,
    so `draws` counts all chains. It is called from several threads, and its result is only read.
    `weights` are positive frequencies. `name` words a row, given its index, for the reasons.
    """
    weights = np.ones(rows) if weights is None else np.asarray(weights, dtype=float)
    reread = partial(_reread, partial(_columns, block), draws, weights)
    return Predictive(*sweep(block, draws, weights, loo), weights, chains, block, name, reread)


def _reread(
    columns: Callable[[Array], Array], draws: int, weights: Array, rows: Array, loo: Loo
) -> Sweep:
    return sweep(lambda some: columns(rows[some]), draws, weights[rows], loo)


def _columns(block: Block, rows: Array) -> Array:
    """A copy of any rows' log-likelihoods, read in runs of neighbours."""
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1) + 1)
    return np.vstack([block(slice(run[0], run[-1] + 1)).T for run in runs]).T
