"""The time to a posterior and its LOO, beside Bambi, nutpie and ArviZ."""

from functools import partial
from math import ceil, hypot, sqrt
from statistics import fmean, geometric_mean, median
from typing import Any

from benchmarks.speed import credence
from benchmarks.speed.cases import SAMPLED, Case
from benchmarks.speed.peers.tuning import fastest
from benchmarks.speed.section import Bench, Row, Section, Target, each, figure, ms, once
from core.criteria.names import USUAL_CRITERIA
from core.evaluate import evaluate
from core.sample import SamplerOptions

ESS = 1000


def measure(bench: Bench, case: Case) -> Row:
    if not bench.peers:
        return _ours(bench, case, ESS)[0]
    from benchmarks.speed.peers import nutpie

    pilot = fastest(nutpie.bambi_pilots(case), ESS)
    pilot.setup.warm_up()
    theirs = bench.repeat(partial(pilot.setup.loo, pilot.draws(ESS)))
    their_ess, seconds = median(t.ess for t in theirs), median(t.seconds for t in theirs)
    row, answers, our_seconds = _ours(bench, case, max(ESS, ceil(their_ess)))
    row.figure = seconds / our_seconds
    row.cells |= {
        "peer": ms(seconds) + ("" if pilot.setup.by_bambi else " (PyMC)"),
        "its ESS": figure(their_ess),
        "its compiling": ms(pilot.setup.build_seconds),
        "lead": figure(row.figure, "×"),
        "lead with it": figure((seconds + pilot.setup.build_seconds) / our_seconds, "×"),
    }
    if min(map(_ess, answers)) < their_ess:
        row.doubts.append("Credence's ESS is below the peer's")
    loos = [answer["criteria"]["loo"] for answer in answers]
    ours, other = fmean(loo["deviance"] for loo in loos), fmean(t.deviance for t in theirs)
    error = hypot(
        fmean(loo["mcse"] for loo in loos) / sqrt(len(loos)),
        fmean(t.mcse for t in theirs) / sqrt(len(theirs)),
    )
    if not abs(ours - other) <= 4 * error:
        row.doubts.append(f"LOO is {ours:.2f}, and {other:.2f} in ArviZ (mcse {error:.2f})")
    return row


def _ours(bench: Bench, case: Case, ess: int) -> tuple[Row, list[Any], float]:
    """The row so far, the answers over HTTP, and their median seconds."""
    request = case.request() | {"criteria": ["loo"], "sampler": {"min_ess": ess}}
    options = SamplerOptions(min_ess=ess)

    def call(seed: int) -> tuple[Any, float, float]:
        answer, http = credence.over_http(bench.client, "evaluate", request | {"seed": seed}, once)
        _, python = credence.from_python(evaluate, case, ["loo"], options, seed=seed, clock=once)
        return answer, http, python

    call(seed=0)  # warms the caches
    answers, http, python = zip(*bench.repeat(call), strict=True)
    request |= {"criteria": [*USUAL_CRITERIA, "loo"], "seed": bench.seeds[0]}
    cells = {
        "model": case.title,
        "HTTP": ms(median(http)),
        "Python": ms(median(python)),
        "HTTP, six criteria": ms(credence.over_http(bench.client, "evaluate", request, once)[1]),
        "ESS": figure(median(map(_ess, answers))),
    }
    converged = all(answer["posterior"]["converged"] for answer in answers)
    doubts = [] if converged else ["Credence says that it did not converge"]
    return Row(cells, doubts=doubts), list(answers), median(http)


def _ess(answer: dict[str, Any]) -> float:
    return min(summary["ess_bulk"] for summary in answer["posterior"]["parameters"].values())


WORK = "Evaluation with LOO, beside Bambi, nutpie and ArviZ"
SECTION = Section(each(measure, SAMPLED), [Target(WORK, geometric_mean, 25), Target(WORK, min, 5)])
