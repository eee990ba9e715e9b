"""statsmodels, glum and SciPy. Each is handed finished arrays, unless it says otherwise."""

from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from scipy import optimize, stats

from benchmarks.speed.cases import Case, sigmoid
from benchmarks.speed.peers import Fit
from benchmarks.speed.section import warm
from core.arrays import Array

CLASSES = {
    "normal": sm.OLS,
    "bernoulli": sm.Logit,
    "poisson": sm.Poisson,
    "negative_binomial": sm.NegativeBinomial,
}
GLUM_FAMILIES = {"bernoulli": "binomial"}


def large(case: Case) -> dict[str, Fit]:
    return {"statsmodels": _statsmodels(case), "glum": _glum(case)}


def small(case: Case) -> dict[str, Fit]:
    if case.kind == "glm":
        return {"statsmodels": _statsmodels(case), "from a formula": _from_formula(case)}
    if case.kind == "intercepts":
        return {"statsmodels": _statsmodels(case)}
    return {"SciPy": _curve(case) if case.kind == "curve" else _distribution(case)}


def _statsmodels(case: Case) -> Fit:
    """The classes for single families are faster than `GLM`."""
    x, y = sm.add_constant(case.design()), case.data["y"].astype(float)

    def fit() -> tuple[Any, Array, float]:
        if case.kind == "intercepts":
            found = sm.MixedLM(y, x, case.data["g"]).fit(reml=False)
        elif case.family == "normal":
            found = sm.OLS(y, x, hasconst=True).fit()
        else:
            found = CLASSES[case.family](y, x, check_rank=False).fit(disp=False)
        return found.params, found.bse, found.llf

    (estimates, _, height), seconds = warm(fit)
    return Fit(seconds, _named(case, estimates), height)


def _from_formula(case: Case) -> Fit:
    """statsmodels on Credence's own job: from text and a table to intervals and AIC."""
    frame, formula = pd.DataFrame(case.data), "y ~ " + " + ".join(case.predictors)

    def fit() -> tuple[Any, Any, float]:
        found = CLASSES[case.family].from_formula(formula, frame).fit(disp=False)
        return found, found.conf_int(), found.aic

    (found, _, _), seconds = warm(fit)
    return Fit(seconds, _named(case, found.params.to_numpy()), found.llf)


def _glum(case: Case) -> Fit:
    """It is spared the standard errors and the log-likelihood."""
    x, y = np.asfortranarray(case.design()), case.data["y"].astype(float)
    family = GLUM_FAMILIES.get(case.family, case.family)
    found, seconds = warm(lambda: GeneralizedLinearRegressor(family=family, alpha=0).fit(x, y))
    return Fit(seconds, _named(case, np.append(found.intercept_, found.coef_)))


def _curve(case: Case) -> Fit:
    start, data = case.model["start"], case.data
    (estimates, _), seconds = warm(
        optimize.curve_fit, sigmoid, data["x"], data["y"], [*start.values()]
    )
    return Fit(seconds, dict(zip(start, estimates, strict=True)))


def _distribution(case: Case) -> Fit:
    law, y = {"gamma": stats.gamma, "weibull": stats.weibull_min}[case.family], case.data["y"]
    found, seconds = warm(law.fit, y, floc=0)
    return Fit(seconds, {"shape": found[0]}, law.logpdf(y, *found).sum())


def _named(case: Case, estimates: Array) -> dict[str, float]:
    """The coefficients, which come before any further parameter."""
    return dict(zip(["Intercept", *case.predictors], estimates, strict=False))
