"""Requests for every kind of model, each with the plots that its report must have."""

import numpy as np

rng = np.random.default_rng(0)
N = 90
x, z, g = rng.uniform(0, 4, N), rng.normal(size=N), rng.choice(["a", "b", "c"], N)
site = rng.integers(0, 15, N)
line = 1 + x + (g == "b") + rng.normal(size=N)
wait, trials = rng.weibull(1.5, N) * np.exp(x / 3), rng.integers(5, 30, N)
COLUMNS = {
    "x": x,
    "z": z,
    "g": g,
    "site": site,
    "dose": x.round(),
    "y": line,
    "nested": line + 2 * rng.normal(size=15)[site],
    "positive": np.exp(line / 3),
    "count": rng.poisson(np.exp(x / 2)) * (rng.random(N) < 0.8),
    "share": 1 / (1 + np.exp(3 - line)),
    "yes": line > 3,
    "split": x > 2,
    "trials": trials,
    "hits": rng.binomial(trials, 1 / (1 + np.exp(2 - x))),
    "grade": np.array(["low", "mid", "high"])[np.digitize(line, [2.5, 4])],
    "time": np.minimum(wait, 3),
    "open": 1 * (wait > 3),
    "side": np.where(line < 2, "left", "none"),
    "floor": np.maximum(line, 2),
    "copies": rng.integers(0, 40, N),
    "two": rng.normal(size=N) + 5 * (z > 0.3),
    "twice": 2 * x,
}
DATA = {name: values.tolist() for name, values in COLUMNS.items()}
FIT, CHECK, INTERVALS = "The fit over the data", "Predictive check", "Intervals"
ALL = {FIT, CHECK, INTERVALS}
GRADES = ["low", "mid", "high"]
DECAY = {"a": "normal(0, 5)", "k": "normal(0, 1)"}

MODELS = {
    "line": ({"formula": "y ~ x", "derived": {"at_2": "Intercept + 2 * x"}}, ALL),
    "by_factor": ({"formula": "y ~ poly(x, 2) + g"}, ALL),
    "factor": ({"formula": "y ~ g"}, ALL),
    "numbered_factor": ({"formula": "y ~ C(dose)"}, ALL),
    "several": ({"formula": "y ~ x + z + g", "family": "student_t"}, ALL),
    "transformed": ({"formula": "log(positive) ~ x", "formulas": {"sigma": "~ x"}}, ALL),
    "condition": ({"formula": "(y > 3) ~ x", "family": "bernoulli"}, ALL),
    **{
        family: ({"formula": "positive ~ x", "family": family}, ALL)
        for family in ("lognormal", "gamma", "exponential")
    },
    **{
        family: ({"formula": "count ~ x", "family": family}, ALL)
        for family in ("poisson", "negative_binomial", "zero_inflated_poisson")
    },
    "beta": ({"formula": "share ~ x", "family": "beta"}, ALL),
    "bernoulli": ({"formula": "yes ~ x", "family": "bernoulli", "weights": "copies"}, ALL),
    "calibration": ({"formula": "yes ~ x + z", "family": "bernoulli"}, ALL),
    "binomial": ({"formula": "hits ~ x", "family": "binomial", "trials": "trials"}, ALL),
    "tosses": ({"likelihood": "hits ~ binomial(trials, p)"}, ALL - {FIT}),
    "ordinal": ({"formula": "grade ~ x", "family": "ordinal", "levels": GRADES}, ALL),
    "categorical": ({"formula": "grade ~ x + z", "family": "categorical"}, ALL - {FIT}),
    "censored": ({"formula": "time ~ x", "family": "weibull", "censored": "open"}, ALL),
    "left_censored": ({"formula": "floor ~ x", "censored": "side"}, ALL - {CHECK}),
    "groups": ({"formula": "nested ~ x + (1 | site)"}, ALL | {"Intercept|site"}),
    "mixture": ({"formula": "two ~ 1", "components": 2}, ALL - {FIT}),
    "statement": ({"likelihood": "y ~ cauchy(a * exp(k * x), sigma)", "priors": DECAY}, ALL),
    "density": (
        {"log_likelihood": "log(k) - k * positive", "priors": {"k": "gamma(2, 1)"}},
        {INTERVALS},
    ),
    "no_parameters": ({"likelihood": "z ~ normal(0, 1)"}, {CHECK}),
    "collinear": ({"formula": "y ~ x + twice"}, ALL),
    "separated": ({"formula": "split ~ x", "family": "bernoulli"}, {FIT, CHECK}),
}
CONJUGATES = [
    {"prior": "beta(0.5, 0.5)", "family": "binomial", "successes": 0, "trials": 3},
    {"prior": "beta(1, 1)", "family": "binomial", "successes": 3e11, "trials": 1e12},
    {"prior": "gamma(0.001, 0.001)", "family": "poisson"},
    {"prior": "exponential(1)", "family": "exponential", "observations": [0.3, 2, 1.1]},
    {"prior": "normal(0, 2)", "family": "normal", "sigma": 1, "observations": [2.5, 3.1]},
    {"prior": "normal_inverse_gamma(0, 1, 0.2, 1)", "family": "normal", "observations": [4]},
    {"prior": "dirichlet(1, 2, 3)", "family": "categorical", "counts": [9, 2, 0]},
]
AWKWARD = [
    "<script>alert(1)</script>",
    "$x^2$ & $",
    'it\'s "so" \\n \\',
    "_hidden",
    "売上高（円）",
    '</text><g id="a">',
]
