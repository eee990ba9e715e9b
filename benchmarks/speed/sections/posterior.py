"""Smallest bulk ESS per second, beside CmdStan and nutpie."""

from functools import partial
from math import isclose
from statistics import geometric_mean, median
from typing import Any

from benchmarks.speed import credence
from benchmarks.speed.cases import SAMPLED, Case
from benchmarks.speed.draws import Run, disagreements, rate, tail_rate, unmixed
from benchmarks.speed.peers.tuning import fastest
from benchmarks.speed.section import Bench, Row, Section, Target, each, figure, once
from core.posterior import sample_posterior
from core.sample import SamplerOptions

ESS = 4000


def measure(bench: Bench, case: Case) -> Row:
    row, ours = _ours(bench, case)
    if bench.peers:
        from benchmarks.speed.peers import cmdstan, nutpie

        peers, setups = {}, {}
        for name, peer in {"CmdStan": cmdstan, "nutpie": nutpie}.items():
            pilot = fastest(peer.pilots(case), ESS)
            peers[name] = runs = bench.repeat(partial(pilot.reach, ESS))
            setups[name] = pilot.describe(ESS)
            row.cells[name] = figure(rate(runs))
            row.doubts += [*unmixed(name, runs), *disagreements(ours, name, runs)]
        faster = max(peers, key=lambda name: rate(peers[name]))
        row.figure = rate(ours) / rate(peers[faster])
        row.cells |= {
            "lead": figure(row.figure, "×"),
            "lead in the tails": figure(tail_rate(ours) / max(map(tail_rate, peers.values())), "×"),
            "faster peer's set-up": setups[faster],
        }
    return row


def _ours(bench: Bench, case: Case) -> tuple[Row, list[Run]]:
    """The row so far, and the runs over HTTP. Their draws are those of the same call in Python."""
    request, options = case.request() | {"sampler": {"min_ess": ESS}}, SamplerOptions(min_ess=ESS)

    def call(seed: int) -> tuple[Any, Run, float]:
        body = request | {"seed": seed}
        answer, http = credence.over_http(bench.client, "posterior", body, once)
        found, python = credence.from_python(sample_posterior, case, options, seed=seed, clock=once)
        return answer, Run(found.draws, http), python

    call(seed=0)  # warms the caches
    calls = bench.repeat(call)
    runs = [run for _, run, _ in calls]
    in_python = median(run.ess / seconds for _, run, seconds in calls)
    row = Row({"model": case.title, "HTTP": figure(rate(runs)), "Python": figure(in_python)})
    row.doubts += unmixed("Credence", runs)
    if not all(answer["converged"] for answer, _, _ in calls):
        row.doubts.append("Credence says that it did not converge")
    if not all(
        isclose(answer["parameters"][name]["mean"], mean, abs_tol=1e-9)
        for answer, run, _ in calls
        for name, mean in run.means.items()
    ):
        row.doubts.append("HTTP and Python made different draws")
    return row, runs


WORK = "Posterior, beside the faster of CmdStan and nutpie"
SECTION = Section(each(measure, SAMPLED), [Target(WORK, geometric_mean, 15), Target(WORK, min, 3)])
