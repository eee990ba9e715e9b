"""The models in Bambi and in PyMC. Those in PyMC have the variables of `stan/`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from arviz import InferenceData
from pytensor.graph.replace import vectorize_graph

from benchmarks.speed.cases import FURTHER_PRIORS, Case
from benchmarks.speed.draws import Draws
from benchmarks.speed.peers.forms import by_group, mixture_start, reported
from core.arrays import Array

BAMBI_FAMILIES = {"normal": "gaussian", "negative_binomial": "negativebinomial", "student_t": "t"}
BAMBI_NAMES = {"phi": "alpha", "sd(Intercept|g)": "1|g_sigma"}


@dataclass(frozen=True)
class Model:
    graph: pm.Model
    draws: Callable[[InferenceData], Draws]  # by Credence's names
    log_likelihood: Callable[[InferenceData], Array]  # [chain, draw, row]
    data: dict[str, float] = field(default_factory=dict)  # for the graph's `pm.Data`


def in_bambi(case: Case, form: str) -> Model:
    scale, shape = bmb.Prior("HalfNormal", sigma=1), bmb.Prior("Gamma", alpha=2, beta=0.1)
    priors = {"Intercept": bmb.Prior("Normal", mu=0, sigma=5)}
    priors |= {name: bmb.Prior("Normal", mu=0, sigma=2.5) for name in case.predictors}
    for name in FURTHER_PRIORS.get(case.family, {}):
        priors[BAMBI_NAMES.get(name, name)] = scale if name == "sigma" else shape
    if "g" in case.data:
        priors["1|g"] = bmb.Prior("Normal", mu=0, sigma=scale)
    model = bmb.Model(
        case.model["formula"],
        pd.DataFrame(case.data),
        family=BAMBI_FAMILIES.get(case.family, case.family),
        priors=priors,
        noncentered=form == "non-centred",
        center_predictors=False,  # they have mean 0, and it would move the intercept's prior
    )
    model.build()

    def draws(trace: InferenceData) -> Draws:
        posterior = trace.posterior
        found = {
            name: posterior[BAMBI_NAMES.get(name, name)].values for name in case.model["priors"]
        }
        if "g" in case.data:
            found |= by_group(case, "Intercept", np.moveaxis(posterior["1|g"].values, -1, 0))
        return found

    def log_likelihood(trace: InferenceData) -> Array:
        model.compute_log_likelihood(trace)
        return trace.log_likelihood["y"].values

    return Model(model.backend.model, draws, log_likelihood)


def in_pymc(case: Case, form: str) -> Model:
    graph = _graph(case)
    data = {"centred": float(form == "centred")} if form else {}

    def values(trace: InferenceData) -> Draws:
        return {rv.name: trace.posterior[rv.name].values for rv in graph.free_RVs}

    @cache
    def pointwise() -> Callable[..., Array]:
        """`pm.compute_log_likelihood` would compile at every call, and loop over the draws."""
        batches = {
            rv: pt.tensor(rv.name, shape=(None, None, *rv.type.shape)) for rv in graph.free_RVs
        }
        fixed = {graph[name]: pt.constant(value, dtype=float) for name, value in data.items()}
        rows = vectorize_graph(pm.logp(graph["y"], case.data["y"]), batches | fixed)
        return pytensor.function(list(batches.values()), rows, "NUMBA", on_unused_input="ignore")

    return Model(
        graph,
        lambda trace: reported(case, form, {k: np.atleast_3d(v) for k, v in values(trace).items()}),
        lambda trace: pointwise()(**values(trace)),
        data,
    )


@cache
def _graph(case: Case) -> pm.Model:
    """Whether effects are centred is data, so that both forms need only one compilation."""
    write = {"intercepts": _intercepts, "slopes": _slopes, "curve": _curve, "mixture": _mixture}
    with pm.Model() as graph:
        write[case.kind](case)
    return graph


def _effects(name: str, count: int, mean: Any, sd: Any, centred: Any) -> Any:
    z = pm.Normal(name, centred * mean, sd**centred, shape=count)
    return (1 - centred) * mean + sd ** (1 - centred) * z


def _observe(case: Case, predictor: Any) -> None:
    y = case.data["y"]
    if case.family == "bernoulli":
        pm.Bernoulli("y", logit_p=predictor, observed=y)
    elif case.family == "poisson":
        pm.Poisson("y", pt.exp(predictor), observed=y)
    else:
        pm.Normal("y", predictor, pm.HalfNormal("sigma", 1), observed=y)


def _intercepts(case: Case) -> None:
    labels, g = case.groups()
    intercept, tau = pm.Normal("Intercept", 0, 5), pm.HalfNormal("tau", 1)
    b = pm.Normal("b", 0, 2.5, shape=len(case.predictors))
    levels = _effects("z", len(labels), intercept, tau, pm.Data("centred", 1.0))
    _observe(case, levels[g] + pt.dot(case.design(), b))


def _slopes(case: Case) -> None:
    labels, g = case.groups()
    intercept, b = pm.Normal("Intercept", 0, 5), pm.Normal("b", 0, 2.5)
    tau0, tau1 = pm.HalfNormal("tau0", 1), pm.HalfNormal("tau1", 1)
    rho, centred = pm.Uniform("rho", -1, 1), pm.Data("centred", 1.0)
    pm.Potential("lkj", pt.log1p(-(rho**2)))
    level = _effects("z0", len(labels), intercept, tau0, centred)
    expected = b + rho * tau1 / tau0 * (level - intercept)
    slope = _effects("z1", len(labels), expected, tau1 * pt.sqrt(1 - rho**2), centred)
    _observe(case, level[g] + slope[g] * case.data["x"])


def _curve(case: Case) -> None:
    low, middle = pm.Normal("low", 0, 5), pm.Normal("middle", 0, 2)
    rise, slope = pm.LogNormal("rise", 1, 1), pm.LogNormal("slope", 0, 1)
    _observe(case, low + rise * pt.sigmoid(slope * (case.data["x"] - middle)))


def _mixture(case: Case) -> None:
    count, start = case.model["components"], mixture_start(case)
    w = pm.Dirichlet("w", np.full(count, 2.0), initval=start["w"])
    ordered = pm.distributions.transforms.ordered
    mu = pm.Normal("mu", 0, 5, shape=count, transform=ordered, initval=start["mu"])
    sigma = pm.LogNormal("sigma", 0, 1, shape=count, initval=start["sigma"])

    def density(y: Any, w: Any, mu: Any, sigma: Any) -> Any:
        """One loop over the rows, where `pm.NormalMixture` makes arrays of rows × components."""
        heights, widths = pt.log(w / sigma), 0.5 / sigma**2
        terms = [heights[..., k] - widths[..., k] * (y - mu[..., k]) ** 2 for k in range(count)]
        total = terms[0]
        for term in terms[1:]:
            total += pt.softplus(term - total)
        return total - 0.5 * np.log(2 * np.pi)

    pm.CustomDist(
        "y", w, mu, sigma, logp=density, signature="(k),(k),(k)->()", observed=case.data["y"]
    )
