"""Is `reliable` useful? Counts how often AIC, BIC and DIC are doubted, over simulated data.

python -m benchmarks.judgement [CASE ...] [--fits 40] [--criteria aic bic]
"""

import argparse
import sys
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from core.evaluate import USUAL_CRITERIA, evaluate
from core.evaluation.judgement import NEED_REGULARITY
from core.model import ModelSpec, build_model
from core.table import Table

Fit = tuple[dict[str, Any], dict[str, Any]]  # the model and its data
ROWS_PER_PARAMETER = (20, 20, 50, 100)  # taken in turn


def glm(family: str, slopes: int, rng: Generator, each: int) -> Fit:
    d = 1 + slopes + (family in ("normal", "gamma"))
    x = rng.normal(size=(slopes, each * d))
    eta = 0.3 + x.sum(axis=0) * 0.7 / np.sqrt(max(slopes, 1))
    y = {
        "normal": rng.normal(eta),
        "bernoulli": rng.binomial(1, expit(eta)),
        "poisson": rng.poisson(np.exp(eta)),
        "gamma": rng.gamma(3, np.exp(eta) / 3),
    }[family]
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return {"formula": " + ".join(["y ~ 1", *columns]), "family": family}, {"y": y} | columns


def saturation(rng: Generator, each: int) -> Fit:
    x = rng.uniform(0, 10, 3 * each)
    priors = {"top": "normal(3, 2)", "rate": "lognormal(-1, 1)", "sigma": "exponential(1)"}
    model = {"likelihood": "y ~ normal(top * (1 - exp(-rate * x)), sigma)", "priors": priors}
    return model, {"x": x, "y": rng.normal(-3 * np.expm1(-0.5 * x), 0.3)}


def mixture(gap: float, scales: bool, rng: Generator, each: int) -> Fit:
    s, t = ("s", "t") if scales else (1, 1)
    priors = {"w": "beta(2, 2)", "a": "normal(0, 3)", "b": "normal(0, 3)"}
    priors |= dict.fromkeys("st" * scales, "lognormal(0, 1)")
    model = {"likelihood": f"y ~ mixture(w, normal(a, {s}), normal(b, {t}))", "priors": priors}
    return model, {"y": rng.normal(gap * (rng.binomial(1, 0.4, each * len(priors)) - 0.5))}


def unit(height: float, rng: Generator, each: int) -> Fit:
    """An active unit is regular only once its sign is fixed."""
    x = rng.uniform(-3, 3, 2 * each)
    priors = {"a": "normal(0, 3)", "b": "half_normal(3)" if height else "normal(0, 3)"}
    model = {"likelihood": "y ~ normal(a * tanh(b * x), 1)", "priors": priors}
    return model, {"x": x, "y": rng.normal(height * np.tanh(x))}


def rank_one(size: float, rng: Generator, each: int) -> Fit:
    """Two inputs and two outputs, with one loading fixed so that a true rank of 1 is regular."""
    (x1, x2), second = rng.normal(size=(2, 3 * each)), np.arange(3 * each) % 2
    likelihood = "y ~ normal((1 - second + u * second) * (a * x1 + b * x2), 1)"
    model = {"likelihood": likelihood, "priors": dict.fromkeys("uab", "normal(0, 3)")}
    return model, {"x1": x1, "x2": x2, "second": second, "y": rng.normal(size * (x1 - x2))}


def groups(sd: float, family: str, rng: Generator, each: int) -> Fit:
    count = 10 + each // 5
    g = np.arange(each * 4) % count
    x = rng.normal(size=len(g))
    eta = 1 + 0.3 * x + rng.normal(0, sd, count)[g]
    y = rng.normal(eta) if family == "normal" else rng.poisson(np.exp(eta))
    return {"formula": "y ~ x + (1 | g)", "family": family}, {"x": x, "g": g, "y": y}


def square(rng: Generator, each: int) -> Fit:
    model = {"likelihood": "y ~ normal(a^2, 1)", "priors": {"a": "normal(0, 1)"}}
    return model, {"y": rng.normal(size=each)}


Simulator = Callable[[Generator, int], Fit]
REGULAR: dict[str, Simulator] = {
    "normal-mean": partial(glm, "normal", 0),
    "normal": partial(glm, "normal", 3),
    "logistic": partial(glm, "bernoulli", 1),
    "logistic-wide": partial(glm, "bernoulli", 9),
    "poisson": partial(glm, "poisson", 2),
    "gamma": partial(glm, "gamma", 1),
    "saturation": saturation,
    "two-components": partial(mixture, 4, False),
    "two-components-scales": partial(mixture, 6, True),
    "active-unit": partial(unit, 3),
    "full-rank": partial(rank_one, 1),
    "groups": partial(groups, 1.5, "normal"),
    "poisson-groups": partial(groups, 0.8, "poisson"),
}
SINGULAR: dict[str, Simulator] = {
    "spare-component": partial(mixture, 0, False),
    "spare-component-scales": partial(mixture, 0, True),
    "idle-unit": partial(unit, 0),
    "reduced-rank": partial(rank_one, 0),
    "zero-group-sd": partial(groups, 0, "normal"),
    "zero-poisson-group-sd": partial(groups, 0, "poisson"),
    "zero-square": square,
}


def doubts(simulate: Simulator, fits: int, criteria: list[str]) -> tuple[Any, Counter[str]]:
    """The share of fits in which each criterion is doubted, and the reasons given."""
    judged, reasons = [], Counter[str]()
    for seed in range(fits):
        each = ROWS_PER_PARAMETER[seed % len(ROWS_PER_PARAMETER)]
        model, data = simulate(np.random.default_rng(seed), each)
        found = evaluate(build_model(ModelSpec(**model), Table(data)), criteria, seed=seed).criteria
        own = [found[name] for name in criteria if name in NEED_REGULARITY]
        judged.append([not criterion.reliable for criterion in own])
        reasons.update({reason.code for criterion in own for reason in criterion.reasons})
    return np.mean(judged, axis=0), reasons


def main() -> None:
    known = REGULAR | SINGULAR
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(known), help=", ".join(known))
    parser.add_argument("--fits", type=int, default=40)
    parser.add_argument("--criteria", nargs="+", default=list(USUAL_CRITERIA))
    arguments = parser.parse_args()
    names = [name for name in arguments.criteria if name in NEED_REGULARITY]
    print(f"| case | {' | '.join(names)} | reasons |\n|{' --- |' * (len(names) + 2)}")

    def show(label: str, shares: Any, note: str = "") -> None:
        print(f"| {label} | {' | '.join(f'{s:.1%}' for s in shares)} | {note} |", flush=True)

    passed = True
    for kind, cases, low, high in (("regular", REGULAR, 0, 0.05), ("singular", SINGULAR, 0.9, 1)):
        found = []
        for name in (name for name in arguments.cases if name in cases):
            shares, reasons = doubts(cases[name], arguments.fits, arguments.criteria)
            show(name, shares, ", ".join(f"{code} {n}" for code, n in reasons.most_common()))
            found.append(shares)
        if found:
            show(f"**all {kind}**", pooled := np.mean(found, axis=0))
            passed &= bool(((low <= pooled) & (pooled <= high)).all())
    sys.exit(not passed)


if __name__ == "__main__":
    main()
