"""Times the other endpoints over HTTP and from Python, beside a peer where Python has one.

pip install statsmodels && python -m benchmarks.endpoints
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np
import statsmodels.api as sm
from arviz_stats.base import array_stats
from scipy import optimize, stats
from threadpoolctl import threadpool_limits

from app.examples import CARS
from benchmarks import cases
from benchmarks.credence import post, serve
from benchmarks.report import ABSENT, machine, table
from core.belief.arms import compare_arms
from core.belief.conjugate import conjugate
from core.belief.discrete import Evidence, update
from core.belief.sample import Sample
from core.compare import compare
from core.criteria.matrix import criteria_of
from core.evaluate import evaluate
from core.mle import fit_mle
from core.model import Model, ModelSpec, build_model
from core.predict import predict
from core.table import Table

REPEATS = 3


@dataclass(frozen=True)
class Work:
    title: str
    path: str
    body: dict[str, Any]
    call: Callable[[], object]
    peer: tuple[str, Callable[[], object]] | None = None


def on_model(
    title: str,
    path: str,
    run: Callable[[Model], object],
    model: dict[str, Any],
    data: Any,
    **more: Any,
) -> Work:
    body = {"model": model, "data": {name: np.asarray(v).tolist() for name, v in data.items()}}
    return Work(
        title, path, body, lambda: run(build_model(ModelSpec(**model), Table(data))), **more
    )


def beliefs() -> Iterator[Work]:
    likelihood = {"ill": 0.9, "healthy": 0.05}
    prior = {"ill": 0.01, "healthy": 0.99}
    body: dict[str, Any] = {"prior": prior, "evidence": [{"likelihood": likelihood}]}
    yield Work("2 hypotheses", "bayes/update", body, lambda: update(prior, [Evidence(likelihood)]))
    counts = {"a": {"successes": 70, "trials": 900}, "b": {"successes": 90, "trials": 950}}
    arms = {name: Sample(**each) for name, each in counts.items()}
    body = {"prior": "beta(1, 1)", "family": "binomial"}
    peer = ("scipy.stats", lambda: stats.beta(71, 831).interval(0.95))
    yield Work(
        "beta-binomial",
        "bayes/conjugate",
        body | counts["a"],
        lambda: conjugate(*body.values(), arms["a"]),
        peer,
    )
    yield Work(
        "2 arms", "bayes/arms", body | {"arms": counts}, lambda: compare_arms(*body.values(), arms)
    )


def fits(rng: np.random.Generator) -> Iterator[Work]:
    for rows, size in ((200, 4), (200_000, 25)):
        case = cases.logistic(rng, rows, size)
        x = sm.add_constant(np.column_stack([v for name, v in case.data.items() if name != "y"]))
        peer = ("statsmodels", lambda x=x, y=case.data["y"]: sm.Logit(y, x).fit(disp=0).bse)
        yield on_model(case.title, "mle", fit_mle, case.model, case.data, peer=peer)
    for rows, groups in ((919, 85), (30_000, 1000)):
        case = cases.intercepts(rng, rows, groups)
        data = case.data
        peer = (
            "statsmodels",
            lambda d=data: sm.MixedLM(d["y"], sm.add_constant(d["x1"]), d["g"]).fit(reml=False),
        )
        yield on_model(case.title, "mle", fit_mle, case.model, data, peer=peer)
    t = np.linspace(0, 5, 60)
    y = 5 * np.exp(-t) + 0.1 * rng.standard_normal(60)
    model = {"likelihood": "y ~ normal(a * exp(-k * t), sigma)", "start": {"a": 1, "k": 1}}
    peer = (
        "curve_fit, one start",
        lambda: optimize.curve_fit(lambda t, a, k: a * np.exp(-k * t), t, y),
    )
    yield on_model("decay curve, 60 rows", "mle", fit_mle, model, {"t": t, "y": y}, peer=peer)


def evaluations(rng: np.random.Generator) -> Iterator[Work]:
    line = {"formula": "dist ~ speed"}
    yield on_model("regression, 50 rows", "evaluate", evaluate, line, CARS)
    for case in (cases.intercepts(rng, 919, 85), cases.mixture(rng, 1000)):
        yield on_model(case.title, "evaluate", evaluate, case.model, case.data)
    models = [line, {"formula": "dist ~ poly(speed, 2)"}, {"formula": "log(dist) ~ log(speed)"}]
    specs = [ModelSpec(**model) for model in models]
    yield Work(
        "3 regressions, 50 rows",
        "compare",
        {"models": models, "data": CARS},
        lambda: compare(specs, Table(CARS)),
    )
    for rows in (10, 10_000):
        new = {"speed": rng.uniform(4, 25, rows).tolist()}
        work = on_model(
            f"regression, {rows:,} new rows",
            "predict",
            lambda m, new=new: predict(m, Table(new)),
            line,
            CARS,
        )
        work.body["new_data"] = new
        yield work
    matrix = stats.norm.logpdf(rng.standard_normal(1000), rng.normal(0, 0.03, (4000, 1)))
    peer = ("ArviZ, PSIS alone", lambda: array_stats.psislw(matrix.T))
    yield Work(
        "4,000 draws × 1,000 rows",
        "criteria",
        {"log_likelihood": matrix.tolist()},
        lambda: criteria_of(matrix),
        peer,
    )


def milliseconds(timed: Callable[[], float]) -> str:
    timed()  # warms the caches
    return f"{1000 * median(timed() for _ in range(REPEATS)):,.1f}"


def clocked(call: Callable[[], object]) -> Callable[[], float]:
    def timed() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return timed


def main() -> None:
    rng, setting, rows = np.random.default_rng(0), machine(), []
    with serve() as client:
        for work in (*beliefs(), *fits(rng), *evaluations(rng)):
            http = milliseconds(lambda work=work: post(client, f"/v1/{work.path}", work.body)[1])
            with threadpool_limits(1, user_api="blas"):
                python = milliseconds(clocked(work.call))
            peer = (
                f"{milliseconds(clocked(work.peer[1]))} ({work.peer[0]})" if work.peer else ABSENT
            )
            rows.append(
                {
                    "endpoint": f"`{work.path}`",
                    "input": work.title,
                    "HTTP, ms": http,
                    "Python, ms": python,
                    "peer, ms": peer,
                }
            )
    print(f"{table(rows)}\n\n{setting}")


if __name__ == "__main__":
    main()
