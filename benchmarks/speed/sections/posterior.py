"""Smallest bulk ESS per second, beside CmdStan and nutpie."""

from dataclasses import replace
from math import isclose
from statistics import geometric_mean

from benchmarks.speed import credence
from benchmarks.speed.cases import SAMPLED, Case
from benchmarks.speed.draws import Run, disagreements, rate, score, unmixed
from benchmarks.speed.peers.tuning import fastest
from benchmarks.speed.section import Bench, Row, Section, Target, each, figure, once
from core.posterior import sample_posterior
from core.sample import SamplerOptions

ESS = 4000


def measure(bench: Bench, case: Case) -> Row:
    http, python, doubts = _ours(bench, case)
    cells = {"model": case.title, "HTTP": figure(rate(http)), "Python": figure(rate(python))}
    row = Row(cells, doubts=[*doubts, *unmixed("Credence", http)])
    if bench.peers:
        from benchmarks.speed.peers import cmdstan, nutpie

        rates, setups = {}, {}
        for name, peer in {"CmdStan": cmdstan, "nutpie": nutpie}.items():
            pilot = fastest(peer.pilots(case), ESS)
            runs = [pilot.setup.sample(pilot.draws(ESS), seed)[0] for seed in bench.seeds]
            row.doubts += [*unmixed(name, runs), *disagreements(http, name, runs)]
            rates[name], setups[name] = rate(runs), pilot.describe(ESS)
        faster = max(rates, key=rates.__getitem__)
        row.figure = rate(http) / rates[faster]
        row.cells |= {name: figure(each) for name, each in rates.items()}
        row.cells |= {
            "HTTP's lead": figure(row.figure, "×"),
            "faster peer's set-up": setups[faster],
        }
    return row


def _ours(bench: Bench, case: Case) -> tuple[list[Run], list[Run], list[str]]:
    """The draws are scored from Python. They stand for HTTP's if its summary is of the same."""
    request, options = case.request() | {"sampler": {"min_ess": ESS}}, SamplerOptions(min_ess=ESS)
    http, python, doubts = [], [], []
    for seed in [0, *bench.seeds]:
        answer, http_seconds = credence.over_http(
            bench.client, "posterior", request | {"seed": seed}, once
        )
        found, seconds = credence.from_python(
            sample_posterior, case, options, seed=seed, clock=once
        )
        if seed == 0:  # it only warms the caches
            continue
        run = score(found.draws, seconds)
        python.append(run)
        http.append(replace(run, seconds=http_seconds))
        means = {name: summary["mean"] for name, summary in answer["parameters"].items()}
        if not all(isclose(means[name], mean, abs_tol=1e-9) for name, mean in run.means.items()):
            doubts.append(f"with seed {seed}, HTTP and Python made different draws")
        if not answer["converged"]:
            doubts.append(f"with seed {seed}, Credence says that it did not converge")
    return http, python, doubts


WORK = "Posterior, beside the faster of CmdStan and nutpie"
SECTION = Section(each(measure, SAMPLED), [Target(WORK, geometric_mean, 15), Target(WORK, min, 3)])
