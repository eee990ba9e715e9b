"""Simulated data, and the models of it as Credence takes them.

The peers state the same priors in their own languages. The comparison of answers checks that.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from core.arrays import Array

SCALE_PRIOR = "half_normal(1)"
SHAPE_PRIOR = "gamma(2, 0.1)"
FURTHER_PRIORS = {
    "normal": {"sigma": SCALE_PRIOR},
    "negative_binomial": {"phi": SHAPE_PRIOR},
    "student_t": {"sigma": SCALE_PRIOR, "nu": SHAPE_PRIOR},
}
PREDICTOR_CORRELATION = 0.3

Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    """The response is `y`, the predictors start with x, and the groupings are `g` and `h`."""

    title: str  # tells the cases of one run apart
    kind: Literal["glm", "intercepts", "slopes", "crossed", "curve", "mixture", "sample"]
    model: dict[str, Any] = field(compare=False)
    data: Columns = field(compare=False)

    @property
    def family(self) -> str:
        return self.model.get("family", "normal")

    @property
    def predictors(self) -> list[str]:
        return [name for name in self.data if name.startswith("x")]

    def design(self) -> Array:
        return np.column_stack([self.data[name] for name in self.predictors])

    def groups(self) -> tuple[NDArray[np.str_], NDArray[np.intp]]:
        """The labels of `g` in order, and each row's place among them."""
        return np.unique(self.data["g"], return_inverse=True)

    def request(self) -> dict[str, Any]:
        return {"model": self.model, "data": {name: v.tolist() for name, v in self.data.items()}}


def glm(rng: Generator, family: str, rows: int, coefficients: int) -> Case:
    x, signal = _predictors(rng, rows, coefficients - 1)
    data = {"y": _response(rng, family, signal)} | x
    return Case(f"{family} {rows:,} × {coefficients}", "glm", _regression(family, x), data)


def intercepts(rng: Generator, family: str, rows: int, groups: int) -> Case:
    """A few large groups, and many of a handful of rows."""
    x, signal = _predictors(rng, rows, 2)
    g = _uneven_groups(rng, rows, groups)
    y = _response(rng, family, signal + rng.normal(0, 0.6, groups)[g])
    return Case(
        f"{family}, {groups:,} varying intercepts, {rows:,} rows",
        "intercepts",
        _regression(family, x, "(1 | g)", scales=("sd(Intercept|g)",)),
        {"y": y, "g": _labels(g)} | x,
    )


def slopes(rng: Generator, rows: int, groups: int) -> Case:
    """Subjects measured over time, each with a line of its own."""
    g, x = np.arange(rows) % groups, rng.uniform(0, 5, rows)
    sds, correlation = np.array([0.5, 0.2]), np.array([[1, 0.3], [0.3, 1]])
    lines = rng.multivariate_normal([2, 0.3], correlation * np.outer(sds, sds), groups)
    y = lines[g, 0] + lines[g, 1] * x + rng.normal(0, 0.4, rows)
    return Case(
        f"normal, {groups:,} correlated slopes, {rows:,} rows",
        "slopes",
        _regression("normal", {"x": x}, "(1 + x | g)", scales=("sd(Intercept|g)", "sd(x|g)")),
        {"y": y, "x": x, "g": _labels(g)},
    )


def crossed(rng: Generator, rows: int, subjects: int, items: int) -> Case:
    x, signal = _predictors(rng, rows, 2)
    g, h = _uneven_groups(rng, rows, subjects), rng.integers(items, size=rows)
    effects = rng.normal(0, 0.6, subjects)[g] + rng.normal(0, 0.3, items)[h]
    return Case(
        f"normal, {subjects:,} × {items} crossed intercepts, {rows:,} rows",
        "crossed",
        _regression("normal", x, "(1 | g) + (1 | h)"),
        {"y": _response(rng, "normal", signal + effects), "g": _labels(g), "h": _labels(h)} | x,
    )


def sigmoid(x: Array, low: float, rise: float, slope: float, middle: float) -> Array:
    return low + rise * expit(slope * (x - middle))


def curve(rng: Generator, rows: int) -> Case:
    """A response to the logarithm of a dose."""
    x = rng.uniform(-4, 4, rows)
    y = sigmoid(x, 1, 3, rng.uniform(1, 2), rng.uniform(-1, 1)) + rng.normal(0, 0.4, rows)
    model = {
        "likelihood": "y ~ normal(low + rise * logistic(slope * (x - middle)), sigma)",
        "priors": {
            "low": "normal(0, 5)",
            "rise": "lognormal(1, 1)",
            "slope": "lognormal(0, 1)",
            "middle": "normal(0, 2)",
            "sigma": SCALE_PRIOR,
        },
        "start": {"low": 0, "rise": 2, "slope": 1, "middle": 0},
    }
    return Case(f"four-parameter curve, {rows:,} rows", "curve", model, {"y": y, "x": x})


def mixture(rng: Generator, rows: int, components: int) -> Case:
    means = 4.5 * (np.arange(components) - (components - 1) / 2)
    which = rng.choice(components, rows, p=rng.dirichlet(np.full(components, 30)))
    y = rng.normal(means[which], rng.uniform(0.7, 1.2, components)[which])
    priors = {
        "Intercept": "normal(0, 5)",
        "sigma": "lognormal(0, 1)",
        "w": f"dirichlet({', '.join('2' * components)})",
    }
    model = {"formula": "y ~ 1", "components": components, "priors": priors}
    return Case(f"mixture of {components} normals, {rows:,} rows", "mixture", model, {"y": y})


def sample(rng: Generator, family: str, rows: int) -> Case:
    """Positive values, to which a distribution with a shape is fitted."""
    model = {"formula": "y ~ 1", "family": family}
    return Case(f"{family} sample of {rows:,}", "sample", model, {"y": rng.gamma(3, 2, rows)})


def about(rng: Generator, size: int) -> int:
    """A size within a fifth of this one, so that a new seed brings new sizes too."""
    return round(size * rng.uniform(0.8, 1.2))


SAMPLED: dict[str, Callable[[Generator], Case]] = {
    "linear": lambda rng: glm(rng, "normal", about(rng, 2500), 8),
    "logistic": lambda rng: glm(rng, "bernoulli", about(rng, 4000), 8),
    "logistic-large": lambda rng: glm(rng, "bernoulli", about(rng, 10_000), 18),
    "poisson": lambda rng: glm(rng, "poisson", about(rng, 3500), 12),
    "negative-binomial": lambda rng: glm(rng, "negative_binomial", about(rng, 1500), 6),
    "robust": lambda rng: glm(rng, "student_t", about(rng, 1200), 5),
    "curve": lambda rng: curve(rng, about(rng, 300)),
    "intercepts": lambda rng: intercepts(rng, "normal", about(rng, 1500), about(rng, 120)),
    "slopes": lambda rng: slopes(rng, about(rng, 400), about(rng, 35)),
    "binary-groups": lambda rng: intercepts(rng, "bernoulli", about(rng, 1800), about(rng, 60)),
    "count-groups": lambda rng: intercepts(rng, "poisson", about(rng, 1000), about(rng, 50)),
    "mixture": lambda rng: mixture(rng, about(rng, 1400), 2),
    "mixture-3": lambda rng: mixture(rng, about(rng, 700), 3),
}


def _predictors(rng: Generator, rows: int, count: int) -> tuple[Columns, Array]:
    """Equally correlated standard normal columns, and a combination of about unit variance."""
    x = np.sqrt(1 - PREDICTOR_CORRELATION) * rng.normal(size=(count, rows))
    x += np.sqrt(PREDICTOR_CORRELATION) * rng.normal(size=rows)
    return {f"x{k}": column for k, column in enumerate(x, 1)}, rng.normal(0, count**-0.5, count) @ x


def _response(rng: Generator, family: str, signal: Array) -> NDArray[Any]:
    match family:
        case "normal":
            return rng.normal(1 + signal, 0.8)
        case "student_t":
            return 1 + signal + 0.8 * rng.standard_t(4, len(signal))
        case "bernoulli":
            return rng.binomial(1, expit(signal - 0.5))
        case "poisson":
            return rng.poisson(np.exp(0.5 + signal / 2))
        case "negative_binomial":
            return rng.poisson(rng.gamma(3, np.exp(1 + signal / 2) / 3))
    raise ValueError(f"No simulation of the family {family}.")


def _regression(
    family: str, x: Columns, *group_terms: str, scales: tuple[str, ...] = ()
) -> dict[str, Any]:
    priors = {"Intercept": "normal(0, 5)"} | dict.fromkeys(x, "normal(0, 2.5)")
    priors |= FURTHER_PRIORS.get(family, {}) | dict.fromkeys(scales, SCALE_PRIOR)
    return {"formula": f"y ~ {' + '.join([*x, *group_terms])}", "family": family, "priors": priors}


def _uneven_groups(rng: Generator, rows: int, groups: int) -> NDArray[np.intp]:
    shares = rng.lognormal(0, 1, groups)
    return np.repeat(np.arange(groups), 1 + rng.multinomial(rows - groups, shares / shares.sum()))


def _labels(places: NDArray[np.intp]) -> NDArray[np.str_]:
    return np.char.add("g", places.astype(str))
