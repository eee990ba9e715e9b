"""The criteria from log-likelihoods that another sampler produced."""

from dataclasses import dataclass
from math import hypot, log

import numpy as np
from numpy.typing import ArrayLike

from core.arrays import Array
from core.criteria import checks
from core.criteria.criterion import Criterion, series_error
from core.criteria.predictive import Predictive, predictive
from core.criteria.tempered import LearningCoefficient, Tempered, tempered
from core.errors import Notice
from core.sample.diagnostics import mixing

_LARGEST_R_HAT = 1.05  # good chains of a few hundred draws often pass 1.01 by chance
_FEW_DRAWS = 100


@dataclass(frozen=True)
class MatrixCriteria:
    criteria: dict[str, Criterion]
    training_loss: float | None
    rlct: LearningCoefficient | None
    pareto_k: list[float]
    suspect_rows: list[int]  # counted from 1
    pointwise: dict[str, list[float]]
    n: int
    chains: int
    draws: int  # of all chains
    warnings: list[Notice]


def criteria_of(
    log_likelihood: ArrayLike,
    tempered_log_likelihood: ArrayLike | None = None,
    log_likelihood_at_mean: ArrayLike | None = None,
    weights: ArrayLike | None = None,
) -> MatrixCriteria:
    """WAIC and LOO from [draw][row] or [chain][draw][row]; with the others, WBIC and DIC too."""
    posterior = checks.draws("log_likelihood", log_likelihood)
    chains, length, rows = posterior.shape
    frequencies = np.ones(rows) if weights is None else checks.frequencies(weights, rows)
    at_mean = heated = None
    if log_likelihood_at_mean is not None:
        at_mean = checks.per_row("log_likelihood_at_mean", log_likelihood_at_mean, rows)
    if tempered_log_likelihood is not None:
        heated = checks.draws("tempered_log_likelihood", tempered_log_likelihood, rows)

    found = predictive(
        lambda some: posterior[:, :, some].reshape(chains * length, -1),
        rows=rows,
        draws=chains * length,
        chains=chains,
        weights=frequencies,
        loo="every_row",
    )
    criteria = {"waic": found.waic(), "loo": found.loo()}
    if at_mean is not None:
        criteria["dic"] = found.dic(at_mean)
    unmixed = _unmixed(found.by_draw.mean.reshape(chains, length))
    criteria = {key: each.doubted(*unmixed, *_unchecked(each)) for key, each in criteria.items()}
    rlct = None
    if heated is not None:
        result = _tempered(heated, found)
        criteria["wbic"], rlct = result.wbic, result.rlct

    return MatrixCriteria(
        criteria=criteria,
        training_loss=found.training_loss,
        rlct=rlct,
        pareto_k=found.by_row.pareto_k.tolist(),
        suspect_rows=(found.suspects + 1).tolist(),
        pointwise={k: c.pointwise.tolist() for k, c in criteria.items() if c.pointwise is not None},
        n=int(frequencies.sum()),
        chains=chains,
        draws=chains * length,
        warnings=_warnings(found),
    )


@np.errstate(all="ignore")
def _tempered(draws: Array, found: Predictive) -> Tempered:
    n = found.weights.sum()
    totals = np.einsum("cdr,r->cd", draws, found.weights)
    row_means = draws.mean(axis=(0, 1), dtype=float)
    result = tempered(totals, n, row_means=row_means, weights=found.weights)
    if result.wbic.deviance is None:
        return result
    doubts = _unmixed(totals) + _unchecked(result.wbic)
    # The mean log-likelihood rises with β at the rate of its variance.
    series = found.by_draw.mean.reshape(found.chains, -1)
    fall = found.weights @ found.by_row.mean - totals.mean()
    error = hypot(series_error(series), series_error(totals))
    if fall + 2 * error < series.var() * (1 - 1 / log(n)) / 2 and fall < 4 * error:
        message = (
            "The tempered draws fit the data as well as the posterior's do. Sample with the "
            f"log-likelihood multiplied by 1/log n = {1 / log(n):.6g}, and send it unmultiplied."
        )
        doubts.append(Notice("not_tempered", message))
    return Tempered(result.wbic.doubted(*doubts), result.rlct.doubted(*doubts))


def _unchecked(criterion: Criterion) -> list[Notice]:
    if criterion.deviance is None or criterion.mcse is not None:
        return []
    message = "The chains are too short to tell its Monte Carlo error. Send more draws of each."
    return [Notice("few_draws", message)]


def _unmixed(totals: Array) -> list[Notice]:
    (ess,), (r_hat,) = mixing(totals[None])
    if not (r_hat > _LARGEST_R_HAT or ess < min(_FEW_DRAWS, totals.size / 10)):
        return []
    message = (
        f"The chains have not mixed: the summed log-likelihood has an R-hat of {r_hat:.3g} and "
        f"an ESS of {ess:.0f}. Leave out the warm-up, or run the sampler for longer."
    )
    return [Notice("not_converged", message)]


@np.errstate(all="ignore")
def _warnings(found: Predictive) -> list[Notice]:
    draws, rows = len(found.by_draw.mean), len(found.weights)
    warnings = found.unreached() if draws >= _FEW_DRAWS else []
    if draws < _FEW_DRAWS:
        message = (
            f"With only {draws} draws, the Monte Carlo errors and Pareto k are rough, or null "
            "where they cannot be estimated. Send a thousand or more."
        )
        warnings.append(Notice("few_draws", message))
    across_draws = found.by_draw.mean.std() / found.weights.sum()
    if 1e-9 * across_draws < found.by_row.mean.std() < across_draws / 2:
        message = (
            f"The matrix was read as {draws:,} draws of {rows:,} rows, but its draws differ more "
            "than its rows do. If it is [row][draw], transpose it."
        )
        warnings.append(Notice("maybe_transposed", message))
    return warnings
