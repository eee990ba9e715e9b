"""Every computing endpoint, on its example and on a large input, as JSON and as a report."""

import json
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, get_type_hints

from numpy.random import Generator
from threadpoolctl import threadpool_limits

from app.endpoints import ROUTERS
from benchmarks.speed import cases
from benchmarks.speed.credence import send
from benchmarks.speed.section import Bench, Row, Section, ms, once, warm
from benchmarks.speed.sections.criteria import log_likelihoods

Input = tuple[str, dict[str, Any]]  # a description, and the body


def _update(rng: Generator) -> Input:
    names = [f"h{k}" for k in range(1000)]
    evidence = [
        {"likelihood": dict(zip(names, row, strict=True))}
        for row in rng.random((50, 1000)).tolist()
    ]
    return "1,000 hypotheses × 50 pieces", {"prior": names, "evidence": evidence}


def _conjugate(rng: Generator) -> Input:
    counts = rng.poisson(3, 10**6).tolist()
    return "10⁶ counts", {"prior": "gamma(2, 1)", "family": "poisson", "observations": counts}


def _arms(rng: Generator) -> Input:
    wins = rng.binomial(5000, 0.1, 50).tolist()
    arms = {f"arm {k}": {"successes": won, "trials": 5000} for k, won in enumerate(wins)}
    return "50 arms", {"prior": "beta(1, 1)", "family": "binomial", "arms": arms}


def _elicit(rng: Generator) -> Input:
    values = sorted(rng.gamma(3, 2, 99).tolist())
    quantiles = [{"probability": k / 100, "value": value} for k, value in enumerate(values, 1)]
    return "99 quantiles", {"distribution": "gamma", "quantiles": quantiles}


def _query(rng: Generator) -> Input:
    def chances() -> dict[str, float]:
        return dict(zip("abc", rng.dirichlet([1, 1, 1]).tolist(), strict=True))

    names = [f"v{k}" for k in range(1000)]
    network: list[dict[str, Any]] = [{"variable": names[0], "probabilities": chances()}]
    for parent, child in pairwise(names):
        rows = [{"given": {parent: state}, "probabilities": chances()} for state in "abc"]
        network.append({"variable": child, "rows": rows})
    body = {"network": network, "query": [names[0]], "given": {names[-1]: "a"}}
    return "a chain of 1,000 variables", body


def _roots(rng: Generator) -> Input:
    terms = " + ".join(f"exp({rate:.3f} * x)" for rate in rng.uniform(0.1, 1, 50))
    return "50 terms", {"expression": f"{terms} - 500", "start": {"x": 0}}


def _logistic(rng: Generator, rows: int, coefficients: int = 10) -> Input:
    case = cases.glm(rng, "bernoulli", rows, coefficients)
    return case.title, case.request()


def _likelihood(rng: Generator) -> Input:
    title, body = _logistic(rng, 100_000)
    return title, body | {"at": dict.fromkeys(body["model"]["priors"], 0.1)}


def _predict(rng: Generator) -> Input:
    (title, body), (_, new) = _logistic(rng, 5000), _logistic(rng, 10_000)
    return f"{title}, 10,000 new rows", body | {"new_data": new["data"]}


def _compare(rng: Generator) -> Input:
    title, body = _logistic(rng, 5000, 5)
    terms = [f"x{k}" for k in range(1, 5)]
    models = [
        {"formula": f"y ~ {' + '.join(terms[:k])}", "family": "bernoulli"} for k in range(1, 5)
    ]
    return f"4 models, up to {title}", {"models": models, "data": body["data"]}


def _criteria(rng: Generator) -> Input:
    return "2,000 draws × 500 rows", {"log_likelihood": log_likelihoods(rng, 4, 500, 500).tolist()}


def _studies(_: Generator) -> Input:
    return "2 models × 2 sizes × 100 samples, AIC and BIC", {
        "truth": {"model": {"formula": "y ~ x"}, "values": {"Intercept": 1, "x": 0.5, "sigma": 1}},
        "predictors": {"x": "normal(0, 1)", "z": "normal(0, 1)"},
        "models": [{"formula": "y ~ x"}, {"formula": "y ~ x + z"}],
        "sizes": [50, 500],
        "replications": 100,
        "criteria": ["aic", "bic"],
    }


LARGE: dict[str, Callable[[Generator], Input]] = {
    "bayes/update": _update,
    "bayes/conjugate": _conjugate,
    "bayes/arms": _arms,
    "bayes/elicit": _elicit,
    "probability/query": _query,
    "roots": _roots,
    "likelihood": _likelihood,
    "mle": partial(_logistic, rows=100_000),
    "posterior": partial(_logistic, rows=30_000),
    "predict": _predict,
    "evaluate": partial(_logistic, rows=30_000),
    "compare": _compare,
    "criteria": _criteria,
    "studies": _studies,
}


def example(bench: Bench, endpoint: str) -> Input:
    operation = bench.client.get("/openapi.json").json()["paths"][f"/v1/{endpoint}"]["post"]
    return "the example", operation["requestBody"]["content"]["application/json"]["example"]


def measure(endpoint: str, large: bool, bench: Bench) -> Row:
    title, body = LARGE[endpoint](bench.rng(endpoint)) if large else example(bench, endpoint)
    client, path = bench.client, f"/v1/{endpoint}"
    as_json, as_report = (
        client.build_request("POST", path, json=body, headers={"Accept": accepted})
        for accepted in ("application/json", "text/html")
    )
    _, first = once(send, client, as_json)
    _, http = warm(send, client, as_json)
    with threadpool_limits(1, user_api="blas"):
        _, python = warm(_in_process(path, body))
    report, reporting = warm(send, client, as_report)
    cells = {"input": title, "first call": ms(first), "HTTP": ms(http), "Python": ms(python)}
    if report.headers["Content-Type"].startswith("text/html"):
        cells["report"] = ms(reporting)
    return Row(cells)


def _in_process(path: str, body: dict[str, Any]) -> Callable[[], object]:
    """The endpoint's function, on a request that is already parsed."""
    (function,) = (r.endpoint for router in ROUTERS for r in router.routes if r.path == path)
    request = get_type_hints(function)["request"].model_validate_json(json.dumps(body))
    return partial(function, request)


SECTION = Section(
    {
        endpoint + suffix: partial(measure, endpoint, bool(suffix))
        for endpoint in LARGE
        for suffix in ("", "-large")
    }
)
