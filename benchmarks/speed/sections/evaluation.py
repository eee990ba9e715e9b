"""The time to a posterior and its LOO, beside Bambi, nutpie and ArviZ."""

from math import ceil, hypot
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

    pilot = fastest(nutpie.pilots(case), ESS)
    pilot.setup.loo(pilot.draws(ESS), seed=0)  # compiles the pointwise log-likelihood
    theirs = [pilot.setup.loo(pilot.draws(ESS), seed) for seed in bench.seeds]
    their_ess, seconds = median(t.ess for t in theirs), median(t.seconds for t in theirs)
    row, answers, our_seconds = _ours(bench, case, max(ESS, ceil(their_ess)))
    row.figure = seconds / our_seconds
    row.cells |= {
        "peer": ms(seconds) + ("" if pilot.setup.program.by_bambi else " (PyMC)"),
        "its ESS": figure(their_ess),
        "its build": ms(pilot.setup.program.build_seconds),
        "HTTP's lead": figure(row.figure, "×"),
    }
    if min(map(_ess, answers)) < their_ess:
        row.doubts.append("Credence's ESS is below the peer's")
    loos = [answer["criteria"]["loo"] for answer in answers]
    ours, other = fmean(loo["deviance"] for loo in loos), fmean(t.deviance for t in theirs)
    error = hypot(fmean(loo["mcse"] for loo in loos), fmean(t.mcse for t in theirs))
    if not abs(ours - other) <= 4 * error / len(theirs) ** 0.5 + 0.01 * loos[0]["penalty"]:
        row.doubts.append(f"LOO is {ours:.2f}, and {other:.2f} in ArviZ (mcse {error:.2f} a run)")
    return row


def _ours(bench: Bench, case: Case, ess: int) -> tuple[Row, list[Any], float]:
    """The row so far, the answers over HTTP, and their median seconds."""
    request = case.request() | {"criteria": ["loo"], "sampler": {"min_ess": ess}}
    options = SamplerOptions(min_ess=ess)
    http, python = [], []
    for seed in [0, *bench.seeds]:  # the first only warms the caches
        http.append(credence.over_http(bench.client, "evaluate", request | {"seed": seed}, once))
        python.append(credence.from_python(evaluate, case, ["loo"], options, seed=seed, clock=once))
    answers, seconds = [answer for answer, _ in http[1:]], median(s for _, s in http[1:])
    request |= {"criteria": [*USUAL_CRITERIA, "loo"], "seed": bench.seeds[0]}
    cells = {
        "model": case.title,
        "HTTP": ms(seconds),
        "Python": ms(median(s for _, s in python[1:])),
        "ESS": figure(median(map(_ess, answers))),
        "HTTP, six criteria": ms(credence.over_http(bench.client, "evaluate", request, once)[1]),
    }
    converged = all(answer["posterior"]["converged"] for answer in answers)
    doubts = [] if converged else ["Credence says that it did not converge"]
    return Row(cells, doubts=doubts), answers, seconds


def _ess(answer: dict[str, Any]) -> float:
    return min(summary["ess_bulk"] for summary in answer["posterior"]["parameters"].values())


WORK = "Evaluation with LOO, beside Bambi, nutpie and ArviZ"
SECTION = Section(each(measure, SAMPLED), [Target(WORK, geometric_mean, 25), Target(WORK, min, 5)])
