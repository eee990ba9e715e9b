"""Are the Monte Carlo errors honest? Compares many seeds' criteria with quadrature.

python -m benchmarks.error_bars [CASE ...] [--seeds 50] [--precision 0.15]
"""

import argparse
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit, gammaln, log_expit

from benchmarks.quadrature import Array, Axis, Grid
from core.evaluate import evaluate
from core.model import ModelSpec, build_model
from core.sample.options import SamplerOptions
from core.table import Table

SAMPLED = ("dic", "waic", "loo", "wbic", "free_energy")


@dataclass(frozen=True)
class Case:
    model: dict[str, Any]
    data: dict[str, Any]
    grid: Grid
    skipped: tuple[str, ...] = ()


def _normal(y: Array, mean: Array, sd: Array | float = 1.0) -> Array:
    return -0.5 * ((y - mean) / sd) ** 2 - np.log(sd * np.sqrt(2 * np.pi))


def _centred(sd: float) -> Axis:
    return Axis(stats.norm(0, sd).logpdf, -6 * sd, 6 * sd)


def _statement(likelihood: str, **priors: str) -> dict[str, Any]:
    return {"likelihood": f"y ~ {likelihood}", "priors": priors}


def _mixture(y: Array) -> Case:
    def rows(w: Array, a: Array, b: Array) -> Array:
        return np.log(w * np.exp(_normal(y, a)) + (1 - w) * np.exp(_normal(y, b)))

    priors = {"w": "beta(2, 2)", "a": "normal(0, 1.5)", "b": "normal(0, 1.5)"}
    axes = [Axis(stats.beta(2, 2).logpdf, 0, 1), _centred(1.5), _centred(1.5)]
    model = _statement("mixture(w, normal(a, 1), normal(b, 1))", **priors)
    return Case(model, {"y": y}, Grid(rows, axes), skipped=("dic",))  # the grid does not relabel


def cases(rng: np.random.Generator) -> Iterator[tuple[str, Case]]:
    heads = rng.binomial(1, 0.35, 30)
    yield "coin", Case(
        _statement("bernoulli(p)", p="beta(2, 3)"),
        {"y": heads},
        Grid(lambda p: np.log(np.where(heads, p, 1 - p)), [Axis(stats.beta(2, 3).logpdf, 0, 1)]),
    )  # fmt: skip
    counts = rng.poisson(3, 60)
    yield "counts", Case(
        _statement("poisson(rate)", rate="gamma(2, 0.5)"),
        {"y": counts},
        Grid(
            lambda rate: counts * np.log(rate) - rate - gammaln(counts + 1),
            [Axis(stats.gamma(2, scale=2).logpdf, 0, 20)],
        ),
    )  # fmt: skip
    x = rng.normal(size=200)
    hits = rng.binomial(1, expit(x - 0.4))
    yield "logistic", Case(
        _statement("bernoulli(logistic(a + b * x))", a="normal(0, 5)", b="student_t(4, 0, 2.5)"),
        {"y": hits, "x": x},
        Grid(
            lambda a, b: log_expit((2 * hits - 1) * (a + b * x)),
            [_centred(5), Axis(stats.t(4, 0, 2.5).logpdf, -10, 15)],
        ),
    )  # fmt: skip
    heavy = 2 * rng.standard_t(6, 120)
    yield "heavy-tails", Case(
        _statement("normal(mu, sigma)", mu="normal(0, 10)", sigma="half_normal(5)"),
        {"y": heavy},
        Grid(
            lambda mu, sigma: _normal(heavy, mu, sigma),
            [_centred(10), Axis(stats.halfnorm(0, 5).logpdf, 0.1, 30, logged=True)],
        ),
    )  # fmt: skip
    dose = rng.uniform(0, 10, 60)
    effect = 3 * -np.expm1(-0.5 * dose) + rng.normal(0, 0.3, 60)
    yield "saturation", Case(
        _statement(
            "normal(top * (1 - exp(-rate * x)), sigma)",
            top="normal(3, 2)", rate="lognormal(-1, 1)", sigma="exponential(1)",
        ),
        {"y": effect, "x": dose},
        Grid(
            lambda top, rate, sigma: _normal(effect, -top * np.expm1(-rate * dose), sigma),
            [
                Axis(stats.norm(3, 2).logpdf, 0, 12),
                Axis(stats.lognorm(1, scale=np.exp(-1)).logpdf, 0.01, 50, logged=True),
                Axis(stats.expon.logpdf, 0.05, 10, logged=True),
            ],
        ),
    )  # fmt: skip
    noise = rng.normal(size=200)
    yield "idle-unit", Case(
        _statement("normal(a * tanh(b * x), 1)", a="normal(0, 1)", b="normal(0, 1)"),
        {"y": noise, "x": x},
        Grid(lambda a, b: _normal(noise, a * np.tanh(b * x)), [_centred(1), _centred(1)]),
    )  # fmt: skip
    time = rng.uniform(0, 10, 80)
    wave = 0.9 * np.sin(3 * time) + rng.normal(size=80)
    yield "frequency", Case(
        _statement("normal(a * sin(f * x), 1)", a="half_normal(1)", f="uniform(0, 10)"),
        {"y": wave, "x": time},
        Grid(
            lambda a, f: _normal(wave, a * np.sin(f * time)),
            [Axis(stats.halfnorm.logpdf, 0, 4), Axis(stats.uniform(0, 10).logpdf, 0, 10)],
        ),
    )  # fmt: skip
    yield "spare-component", _mixture(rng.normal(size=100))
    yield "two-components", _mixture(rng.normal(rng.choice([-1.5, 1.5, 1.5], 100)))


def misses(
    model: dict[str, Any],
    data: Any,
    truth: Mapping[str, float],
    seeds: int,
    precision: float | None,
) -> dict[str, Array]:
    """For each criterion, the error and the reported error: 2 × seeds."""
    built, options = build_model(ModelSpec(**model), Table(data)), SamplerOptions(precision)
    found: dict[str, list[Any]] = {name: [] for name in truth}
    for seed in range(seeds):
        result = evaluate(built, SAMPLED, options, seed=seed)
        assert result.rlct
        pairs = {name: (each.deviance, each.mcse) for name, each in result.criteria.items()}
        pairs["rlct"] = result.rlct.estimate, result.rlct.mcse
        for name in truth:
            found[name].append(pairs[name])
    return {name: (np.array(found[name], float) - [truth[name], 0]).T for name in truth}


def report(results: Mapping[str, Mapping[str, Array]]) -> bool:
    """Prints the share within 2 mcse + 0.01, and the RMS error over the RMS mcse. Whether, pooled,
    they are at least 90% and from 0.5 to 1.5."""
    names = (*SAMPLED, "rlct")
    pooled = {
        name: np.hstack(parts)
        for name in names
        if (parts := [each[name] for each in results.values() if name in each])
    }

    def score(error: Array, mcse: Array) -> tuple[float, float]:
        share = float(np.mean(abs(error) <= 2 * mcse + 0.01))
        return share, float(np.linalg.norm(error) / np.linalg.norm(mcse))

    print(f"| case | {' | '.join(names)} |\n|{' --- |' * (len(names) + 1)}")
    for case, each in {**results, "all": pooled}.items():
        cells = ("{:.0%}, {:.2f}".format(*score(*each[n])) if n in each else "" for n in names)
        print(f"| {case} | {' | '.join(cells)} |")
    scores = [score(*each) for each in pooled.values()]
    return all(share >= 0.9 and 0.5 <= ratio <= 1.5 for share, ratio in scores)


def main() -> None:
    known = dict(cases(np.random.default_rng(0)))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(known), help=", ".join(known))
    parser.add_argument("--seeds", type=int, default=50)
    parser.add_argument("--precision", type=float)
    arguments = parser.parse_args()
    results = {}
    for name in arguments.cases:
        case = known[name]
        truth = case.grid.criteria(len(case.data["y"]))
        truth = {key: value for key, value in truth.items() if key not in case.skipped}
        results[name] = misses(case.model, case.data, truth, arguments.seeds, arguments.precision)
    sys.exit(not report(results))


if __name__ == "__main__":
    main()
