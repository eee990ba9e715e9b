"""How often the default 95% intervals of /v1/mle hold the truth, in simulation.

python -m benchmarks.coverage [REPLICATIONS]
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from core.arrays import Array
from core.mle import OptimizerOptions, fit_mle
from core.model import ModelSpec, build_model
from core.table import Table


@dataclass(frozen=True)
class Case:
    spec: ModelSpec
    rows: int
    truth: dict[str, float]
    draw: Callable[[np.random.Generator, Array, Array], Array]  # the response, from x and z


CASES = {
    "normal": Case(
        ModelSpec(formula="y ~ x + z"),
        20,
        {"Intercept": 1, "x": 0.5, "z": -1, "sigma": 2},
        lambda rng, x, z: rng.normal(1 + 0.5 * x - z, 2),
    ),
    "logistic": Case(
        ModelSpec(formula="y ~ x + z", family="bernoulli"),
        200,
        {"Intercept": -1, "x": 0.4, "z": 0.7},
        lambda rng, x, z: rng.binomial(1, expit(-1 + 0.4 * x + 0.7 * z)),
    ),
    "poisson": Case(
        ModelSpec(formula="y ~ x + z", family="poisson"),
        60,
        {"Intercept": 0.2, "x": 0.3, "z": -0.4},
        lambda rng, x, z: rng.poisson(np.exp(0.2 + 0.3 * x - 0.4 * z)),
    ),
    "saturation": Case(
        ModelSpec(likelihood="y ~ normal(top * x / (half + x), sigma)", parameters=["top", "half"]),
        30,
        {"top": 10, "half": 1, "sigma": 0.5},
        lambda rng, x, z: rng.normal(10 * x / (1 + x), 0.5),
    ),
}


def coverage(
    case: Case, replications: int, options: OptimizerOptions | None = None
) -> dict[str, float]:
    """By parameter. A fit that gives no interval counts as a miss."""
    rng, hits = np.random.default_rng(0), dict.fromkeys(case.truth, 0)
    for _ in range(replications):
        x, z = rng.uniform(0, 5, case.rows), rng.normal(size=case.rows)
        table = Table({"x": x.tolist(), "z": z.tolist(), "y": case.draw(rng, x, z).tolist()})
        fit = fit_mle(build_model(case.spec, table), options)
        for name, truth in case.truth.items():
            lower, upper = fit.parameters[name].interval or (None, None)
            hits[name] += lower is not None and upper is not None and lower <= truth <= upper
    return {name: count / replications for name, count in hits.items()}


if __name__ == "__main__":
    replications = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    print("| Model | Rows | Coverage by parameter |\n| --- | --- | --- |")
    for title, each in CASES.items():
        shares = [f"`{name}` {share:.1%}" for name, share in coverage(each, replications).items()]
        print(f"| {title} | {each.rows} | {', '.join(shares)} |", flush=True)
