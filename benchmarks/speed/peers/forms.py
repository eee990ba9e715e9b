"""How the peers' samplers parameterise a model, and the way back to Credence's parameters."""

import numpy as np

from benchmarks.speed.cases import FURTHER_PRIORS, Case
from benchmarks.speed.draws import Draws
from core.arrays import Array


def forms(case: Case) -> tuple[str, ...]:
    return ("centred", "non-centred") if "g" in case.data else ("",)


def mixture_start(case: Case) -> dict[str, Array]:
    """Components spread over the data: from a random start, a chain can stay in a minor mode."""
    count = case.model["components"]
    means = np.quantile(case.data["y"], (np.arange(count) + 0.5) / count)
    return {"w": np.full(count, 1 / count), "mu": means, "sigma": np.ones(count)}


def reported(case: Case, form: str, variables: Draws) -> Draws:
    """Credence's parameters from the variables of `stan/`, each [chain, draw, element]."""
    each = {name: np.moveaxis(values, -1, 0) for name, values in variables.items()}
    if case.kind == "curve":
        return {name: each[name][0] for name in case.model["priors"]}
    if case.kind == "mixture":
        names = {"Intercept": "mu", "sigma": "sigma", "w": "w"}
        return {f"{ours}[{k}]": v for ours in names for k, v in enumerate(each[names[ours]], 1)}
    draws = {"Intercept": each["Intercept"][0]} | dict(zip(case.predictors, each["b"], strict=True))
    for name in FURTHER_PRIORS.get(case.family, {}):
        draws[name] = each["sigma" if name == "sigma" else "shape"][0]
    if case.kind == "intercepts":
        (tau,), z = each["tau"], each["z"]
        effects = z - draws["Intercept"] if form == "centred" else tau * z
        draws |= {"sd(Intercept|g)": tau} | by_group(case, "Intercept", effects)
    if case.kind == "slopes":
        (tau0,), (tau1,), (rho,), z0, z1 = (each[v] for v in ("tau0", "tau1", "rho", "z0", "z1"))
        if form == "centred":
            levels, slopes = z0 - draws["Intercept"], z1 - draws["x"]
        else:
            levels, slopes = tau0 * z0, tau1 * (rho * z0 + np.sqrt(1 - rho**2) * z1)
        draws |= {"sd(Intercept|g)": tau0, "sd(x|g)": tau1, "cor(Intercept,x|g)": rho}
        draws |= by_group(case, "Intercept", levels) | by_group(case, "x", slopes)
    return draws


def by_group(case: Case, term: str, effects: Array) -> Draws:
    labels, _ = case.groups()
    return {f"{term}|g[{label}]": each for label, each in zip(labels, effects, strict=True)}
