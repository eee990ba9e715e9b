"""The benchmark's models: simulated data, written once for Credence and once for Stan.

The priors here and in `stan/` must match. The run's comparison of posterior means checks that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from benchmarks.measure import Draws

INTERCEPT_PRIOR = "normal(0, 5)"
SLOPE_PRIOR = "normal(0, 2.5)"
SCALE_PRIOR = "half_normal(1)"
PREDICTOR_CORRELATION = 0.3

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class StanForm:
    """One parameterisation of a model in Stan."""

    program: str
    data: dict[str, Any]
    report: Callable[[Draws], Draws]  # Stan's output columns -> Credence's parameters
    label: str = ""


@dataclass(frozen=True)
class Case:
    title: str
    model: dict[str, Any]
    data: Columns
    stan_forms: list[StanForm]
    evaluate: bool = False  # whether to time /v1/evaluate too


def logistic(rng: np.random.Generator, rows: int, coefficients: int) -> Case:
    x, signal = _linear_signal(rng, rows, coefficients - 1)
    return _glm("logistic", "bernoulli", x, rng.binomial(1, expit(signal - 0.5)))


def poisson(rng: np.random.Generator, rows: int, coefficients: int) -> Case:
    x, signal = _linear_signal(rng, rows, coefficients - 1)
    return _glm("poisson", "poisson", x, rng.poisson(np.exp(0.5 + signal / 2)))


def intercepts(rng: np.random.Generator, rows: int, groups: int) -> Case:
    """Like the Minnesota radon survey: a few large groups, and many of a handful of rows."""
    shares = rng.lognormal(0, 1.1, groups)
    g = np.repeat(np.arange(groups), 1 + rng.multinomial(rows - groups, shares / shares.sum()))
    x1 = rng.binomial(1, 0.17, rows)
    y = 1.46 - 0.69 * x1 + rng.normal(0, 0.33, groups)[g] + rng.normal(0, 0.76, rows)
    labels = _labels(groups)

    def report(stan: Draws, centred: bool) -> Draws:
        draws = {
            "Intercept": stan["Intercept"],
            "x1": stan["b.1"],
            "sigma": stan["sigma"],
            "sd(Intercept|g)": stan["tau"],
        }
        for j, label in enumerate(labels, 1):
            z = stan[f"z.{j}"]
            draws[f"Intercept|g[{label}]"] = z - stan["Intercept"] if centred else stan["tau"] * z
        return draws

    priors = _coefficient_priors(["x1"]) | dict.fromkeys(["sigma", "sd(Intercept|g)"], SCALE_PRIOR)
    stan_data = {"N": rows, "K": 1, "J": groups, "X": x1[:, None], "g": g + 1, "y": y}
    return Case(
        f"{groups} varying intercepts, {rows:,} rows",
        {"formula": "y ~ x1 + (1 | g)", "priors": priors},
        {"y": y, "x1": x1, "g": labels[g]},
        _centred_and_not("intercepts", stan_data, report),
    )


def slopes(rng: np.random.Generator, rows: int, groups: int) -> Case:
    """Like the sleep-deprivation study, in tenths of a second so that Stan's defaults suit it."""
    g, x = np.divmod(np.arange(rows), rows // groups)
    sds, correlation = np.array([0.25, 0.06]), np.array([[1, 0.1], [0.1, 1]])
    lines = rng.multivariate_normal([2.5, 0.1], correlation * np.outer(sds, sds), groups)
    y = lines[g, 0] + lines[g, 1] * x + rng.normal(0, 0.26, rows)
    labels = _labels(groups)

    def report(stan: Draws, centred: bool) -> Draws:
        tau0, tau1, rho = stan["tau0"], stan["tau1"], stan["rho"]
        draws = {
            "Intercept": stan["Intercept"],
            "x": stan["b"],
            "sigma": stan["sigma"],
            "sd(Intercept|g)": tau0,
            "sd(x|g)": tau1,
            "cor(Intercept,x|g)": rho,
        }
        for j, label in enumerate(labels, 1):
            z0, z1 = stan[f"z0.{j}"], stan[f"z1.{j}"]
            if centred:
                level, slope = z0 - stan["Intercept"], z1 - stan["b"]
            else:
                level, slope = tau0 * z0, tau1 * (rho * z0 + np.sqrt(1 - rho**2) * z1)
            draws |= {f"Intercept|g[{label}]": level, f"x|g[{label}]": slope}
        return draws

    scales = dict.fromkeys(["sigma", "sd(Intercept|g)", "sd(x|g)"], SCALE_PRIOR)
    return Case(
        f"correlated slopes, {groups} groups, {rows:,} rows",
        {"formula": "y ~ x + (1 + x | g)", "priors": _coefficient_priors(["x"]) | scales},
        {"y": y, "x": x, "g": labels[g]},
        _centred_and_not("slopes", {"N": rows, "J": groups, "x": x, "g": g + 1, "y": y}, report),
    )


def mixture(rng: np.random.Generator, rows: int) -> Case:
    y = np.where(rng.random(rows) < 0.4, rng.normal(-2, 0.8, rows), rng.normal(2, 1.2, rows))
    priors = {
        "w": "beta(2, 2)",
        **dict.fromkeys(["mu1", "mu2"], "normal(0, 5)"),
        **dict.fromkeys(["sigma1", "sigma2"], "lognormal(0, 1)"),
    }
    columns = {name: name.replace("mu", "mu.") for name in priors}
    likelihood = "y ~ mixture(w, normal(mu1, sigma1), normal(mu2, sigma2))"
    return Case(
        f"two-component mixture, {rows:,} rows",
        {"likelihood": likelihood, "priors": priors},
        {"y": y},
        [StanForm("mixture", {"N": rows, "y": y}, partial(_renamed, columns))],
    )


CASES: dict[str, Callable[[np.random.Generator], Case]] = {
    "logistic": partial(logistic, rows=3_000, coefficients=6),
    "logistic-large": partial(logistic, rows=20_000, coefficients=25),
    "poisson": partial(poisson, rows=5_000, coefficients=10),
    "intercepts": partial(intercepts, rows=919, groups=85),
    "slopes": partial(slopes, rows=180, groups=18),
    "mixture": partial(mixture, rows=1_000),
}


def _linear_signal(
    rng: np.random.Generator, rows: int, predictors: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Equally correlated standard normal predictors, and a combination of about unit variance."""
    shared, own = rng.normal(size=(rows, 1)), rng.normal(size=(rows, predictors))
    x = np.sqrt(PREDICTOR_CORRELATION) * shared + np.sqrt(1 - PREDICTOR_CORRELATION) * own
    return x, x @ rng.normal(0, predictors**-0.5, predictors)


def _glm(program: str, family: str, x: NDArray[np.float64], y: NDArray[np.int64]) -> Case:
    rows, predictors = x.shape
    names = [f"x{k}" for k in range(1, predictors + 1)]
    columns = {"Intercept": "Intercept"} | {name: f"b.{k}" for k, name in enumerate(names, 1)}
    stan_data = {"N": rows, "K": predictors, "X": x, "y": y}
    return Case(
        f"{program} {rows:,} × {predictors + 1}",
        {
            "formula": f"y ~ {' + '.join(names)}",
            "family": family,
            "priors": _coefficient_priors(names),
        },
        {"y": y} | dict(zip(names, x.T, strict=True)),
        [StanForm(program, stan_data, partial(_renamed, columns))],
        evaluate=True,
    )


def _coefficient_priors(predictors: list[str]) -> dict[str, str]:
    return {"Intercept": INTERCEPT_PRIOR} | dict.fromkeys(predictors, SLOPE_PRIOR)


def _labels(groups: int) -> NDArray[np.str_]:
    return np.array([f"g{j}" for j in range(1, groups + 1)])


def _renamed(columns: dict[str, str], stan: Draws) -> Draws:
    return {name: stan[column] for name, column in columns.items()}


def _centred_and_not(
    program: str, data: dict[str, Any], report: Callable[..., Draws]
) -> list[StanForm]:
    return [
        StanForm(program, data | {"centred": centred}, partial(report, centred=centred), label)
        for label, centred in [("centred", 1), ("non-centred", 0)]
    ]
