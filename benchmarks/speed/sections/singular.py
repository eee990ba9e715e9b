"""Models with more parts than the data needs. No peer gives their WBIC, so there is none here."""

from dataclasses import replace
from statistics import median

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from benchmarks.speed import cases, credence
from benchmarks.speed.cases import Case, about
from benchmarks.speed.section import Bench, Row, Section, each, ms, once
from core.evaluate import evaluate


def spare_component(rng: Generator) -> Case:
    two = cases.mixture(rng, rows := about(rng, 500), 2)
    title = f"3 normals fitted to 2, {rows:,} rows"
    return replace(two, title=title, model={"formula": "y ~ 1", "components": 3})


def idle_units(rng: Generator) -> Case:
    x = rng.uniform(-2, 2, rows := about(rng, 200))
    mean = " + ".join(f"a{k} * tanh(b{k} * x)" for k in range(3))
    priors = {f"{name}{k}": "normal(0, 2)" for name in "ab" for k in range(3)}
    model = {"likelihood": f"y ~ normal({mean}, sigma)", "priors": priors}
    data = {"x": x, "y": rng.normal(1.5 * np.tanh(x), 0.5)}
    return Case(f"3 tanh units fitted to 1, {rows:,} rows", "curve", model, data)


def surplus_rank(rng: Generator) -> Case:
    x, output = rng.normal(size=(3, rows := about(rng, 300))), np.arange(rows) % 3
    factors = [" + ".join(f"{name}{k} * x{k}" for k in range(3)) for name in "ab"]
    model = {
        "likelihood": f"y ~ normal(u[g] * ({factors[0]}) + v[g] * ({factors[1]}), 1)",
        "priors": dict.fromkeys(["u", "v", "a0", "a1", "a2", "b0", "b1", "b2"], "normal(0, 1)"),
        "group_effects": [],
    }
    y = rng.normal(np.array([1, 0.5, -1])[output] * (x[0] - x[1] / 2))
    data = {"y": y, "g": output} | {f"x{k}": column for k, column in enumerate(x)}
    return Case(f"rank 2 fitted to rank 1, 3 × 3, {rows:,} rows", "curve", model, data)


def alike_groups(rng: Generator) -> Case:
    x = rng.normal(size=(rows := about(rng, 600)))
    data = {"x": x, "g": np.arange(rows) % 30, "y": rng.binomial(1, expit(x))}
    model = {"formula": "y ~ x + (1 | g)", "family": "bernoulli"}
    return Case(
        f"bernoulli, 30 groups that do not differ, {rows:,} rows", "intercepts", model, data
    )


def measure(bench: Bench, case: Case) -> Row:
    def call(seed: int) -> tuple[bool, float, float]:
        request = case.request() | {"seed": seed}
        answer, http = credence.over_http(bench.client, "evaluate", request, once)
        python = credence.from_python(evaluate, case, seed=seed, clock=once)[1]
        return answer["posterior"]["converged"], http, python

    converged, http, python = zip(*bench.repeat(call), strict=True)
    cells = {"model": case.title, "HTTP": ms(median(http)), "Python": ms(median(python))}
    return Row(cells, doubts=[] if all(converged) else ["Credence says that it did not converge"])


CASES = {
    "spare-component": spare_component,
    "idle-units": idle_units,
    "surplus-rank": surplus_rank,
    "alike-groups": alike_groups,
}
SECTION = Section(each(measure, CASES))
