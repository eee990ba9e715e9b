"""WAIC and LOO from a matrix of log-likelihoods, beside ArviZ."""

import io

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.speed.credence import send
from benchmarks.speed.section import Bench, Row, Section, Target, each, figure, ms, warm
from core.arrays import Array
from core.criteria.matrix import criteria_of

DEVIANCE_GAP = 0.05


def log_likelihoods(rng: np.random.Generator, chains: int, draws: int, rows: int) -> Array:
    """Of a line with known noise, at draws from its posterior. Some rows are outliers."""
    x = np.column_stack([np.ones(rows), rng.normal(size=rows)])
    y = x @ [1, 0.5] + rng.standard_t(5, rows)
    covariance = np.linalg.inv(x.T @ x)
    lines = rng.multivariate_normal(covariance @ x.T @ y, covariance, (chains, draws))
    return -0.5 * (y - lines @ x.T) ** 2 - 0.5 * np.log(2 * np.pi)


def measure(bench: Bench, matrix: Array) -> Row:
    np.save(file := io.BytesIO(), matrix)
    request = bench.client.build_request(
        "POST",
        "/v1/criteria",
        content=file.getvalue(),
        headers={"Content-Type": "application/x-npy"},
    )
    response, http_seconds = warm(send, bench.client, request)
    with threadpool_limits(1, user_api="blas"):
        ours, seconds = warm(criteria_of, matrix)
    chains, draws, rows = matrix.shape
    title = f"{chains * draws:,} draws × {rows:,} rows"
    row = Row({"matrix": title, "HTTP": ms(http_seconds), "Python": ms(seconds)})
    others = {"HTTP": {name: c["deviance"] for name, c in response.json()["criteria"].items()}}
    if bench.peers:
        from benchmarks.speed.peers import arviz

        others["ArviZ"], their_seconds = warm(arviz.criteria, matrix)
        row.figure = their_seconds / seconds
        row.cells |= {"ArviZ": ms(their_seconds), "Python's lead": figure(row.figure, "×")}
    for side, deviances in others.items():
        for name, theirs in deviances.items():
            if not abs((found := ours.criteria[name].deviance) - theirs) <= DEVIANCE_GAP:
                row.doubts.append(f"{name} is {found:.3f}, and {theirs:.3f} by {side}")
    return row


SECTION = Section(
    each(measure, {"large": lambda rng: log_likelihoods(rng, 4, 1000, 10_000)}),
    [Target("WAIC and LOO from a matrix, beside ArviZ", min, 3)],
)
