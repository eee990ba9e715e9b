"""How time grows with rows and groups, what memory a large request takes, and what a core adds."""

import os
import re
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import httpx
from numpy.random import Generator

from benchmarks.service.cluster import Cluster
from benchmarks.speed import cases, credence
from benchmarks.speed.cases import Case
from benchmarks.speed.section import Bench, Row, Section, Target, figure, ms, once
from core.evaluate import evaluate
from core.mle import fit_mle
from core.posterior import sample_posterior

QUESTIONS = {"mle": fit_mle, "posterior": sample_posterior, "evaluate": evaluate}
ROWS_A_GROUP = 15

Sized = Callable[[Generator, int], Case]


def logistic(rng: Generator, rows: int) -> Case:
    return cases.glm(rng, "bernoulli", rows, 12)


def mixture(rng: Generator, rows: int) -> Case:
    return cases.mixture(rng, rows, 2)


def normal_groups(rng: Generator, groups: int) -> Case:
    return cases.intercepts(rng, "normal", ROWS_A_GROUP * groups, groups)


def binary_groups(rng: Generator, groups: int) -> Case:
    return cases.intercepts(rng, "bernoulli", ROWS_A_GROUP * groups, groups)


def growth(question: str, make: Sized, size: int, measure: str, bench: Bench) -> Row:
    small, large = (make(bench.rng(make.__name__), each) for each in (size, 10 * size))
    before, after = (credence.from_python(QUESTIONS[question], case)[1] for case in (small, large))
    cells = {"question": f"`{question}`", "smaller input": small.title, "ten times the": measure}
    cells |= {"smaller": ms(before), "larger": ms(after), "growth": figure(after / before, "×")}
    return Row(cells, after / before, measure=measure)


def memory(bench: Bench) -> Row:
    """On a fresh server, whose worker's high-water mark is then this request's."""
    case = cases.glm(bench.rng("memory"), "bernoulli", 10**6, 25)
    request = credence.stored(bench.client, case)  # the servers of a cluster share its data
    node, client = bench.cluster.serve(workers=1, job_workers=0)
    try:
        answer, seconds = credence.over_http(client, "evaluate", request, once)
        peak = max(_peak_bytes(process.pid) for process in node.family()) / 1e9
    finally:
        node.kill()
    cells = {"model": case.title, "seconds": figure(seconds), "peak": figure(peak, " GB")}
    doubts = [
        f"{name} is unreliable" for name, c in answer["criteria"].items() if not c["reliable"]
    ]
    return Row(cells, peak, doubts)


def cores(endpoint: str, make: Sized, size: int, bench: Bench) -> Row:
    case = make(bench.rng(make.__name__), size)
    request = credence.stored(bench.client, case)
    (one, slow), (two, fast) = (
        credence.over_http(_pinned(bench.cluster, count), endpoint, request) for count in (1, 2)
    )
    cells = {"endpoint": f"`{endpoint}`", "model": case.title, "one core": ms(slow)}
    cells |= {"two cores": ms(fast), "gain": figure(slow / fast, "×")}
    return Row(cells, slow / fast, [] if one == two else ["the two answers differ"])


@cache
def _pinned(cluster: Cluster, count: int) -> httpx.Client:
    chosen = ",".join(map(str, sorted(os.sched_getaffinity(0))[:count]))
    return cluster.serve(["taskset", "--cpu-list", chosen], workers=1, job_workers=0)[1]


def _peak_bytes(pid: int) -> int:
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0])


GROWTH = Section(
    {
        "mle-rows": partial(growth, "mle", logistic, 100_000, "rows"),
        "posterior-rows": partial(growth, "posterior", logistic, 15_000, "rows"),
        "evaluate-rows": partial(growth, "evaluate", logistic, 15_000, "rows"),
        "mixture-rows": partial(growth, "evaluate", mixture, 1500, "rows"),
        "mle-groups": partial(growth, "mle", normal_groups, 2000, "groups"),
        "posterior-groups": partial(growth, "posterior", normal_groups, 300, "groups"),
        "evaluate-groups": partial(growth, "evaluate", normal_groups, 300, "groups"),
        "mle-binary-groups": partial(growth, "mle", binary_groups, 500, "groups"),
        "posterior-binary-groups": partial(growth, "posterior", binary_groups, 60, "groups"),
    },
    [
        Target("Time for ten times the rows", max, 12, measure="rows"),
        Target("Time for ten times the groups", max, 20, measure="groups"),
    ],
)
MEMORY = Section({"logistic": memory}, [Target("Memory to evaluate 10⁶ × 25", max, 1.5, " GB")])
CORES = Section(
    {
        "mle": partial(cores, "mle", logistic, 1_000_000),
        "posterior": partial(cores, "posterior", logistic, 150_000),
        "evaluate": partial(cores, "evaluate", logistic, 100_000),
        "evaluate-large": partial(cores, "evaluate", logistic, 1_000_000),
        "mixture": partial(cores, "posterior", mixture, 100_000),
        "groups": partial(cores, "posterior", binary_groups, 2000),
    },
    [Target("A large request on two cores, beside one", min, 1.6)],
)
