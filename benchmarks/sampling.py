"""Measure smallest bulk ESS per second for Credence beside precompiled CmdStan."""

import argparse
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import httpx
import numpy as np

from benchmarks import credence, report
from benchmarks.cases import CASES, Case
from benchmarks.cmdstan import CmdStan


def main() -> int:
    options = _parse_options()
    stan = None if options.only == "credence" else CmdStan(Path(os.environ["CMDSTAN"]))
    setting = report.machine() + (f"\n- CmdStan {stan.version()}" if stan else "")
    cases = [CASES[name](np.random.default_rng(options.seed)) for name in options.cases or CASES]
    seeds = range(1, options.repeats + 1)
    with nullcontext() if options.only == "stan" else credence.serve() as client:
        findings = [_measure(case, seeds, client, stan) for case in cases]
    print(report.render(findings))
    print(f"\n### Setting\n\n{setting}\n- Data seed {options.seed}, runs per model: {len(seeds)}")
    return int(any(finding.doubts() for finding in findings))


def _measure(
    case: Case, seeds: range, client: httpx.Client | None, stan: CmdStan | None
) -> report.Finding:
    print(f"Measuring {case.title}", file=sys.stderr)
    return report.Finding(
        case.title,
        credence=credence.measure(client, case, seeds) if client else None,
        evaluation=credence.evaluate(client, case, seeds) if client and case.evaluate else None,
        stan=stan.measure(case, seeds) if stan else None,
    )


def _parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sampling", description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)} (default: all)"
    )
    parser.add_argument("--only", choices=["stan", "credence"], help="time one side alone")
    parser.add_argument("--seed", type=int, default=0, help="seed of the data (default: 0)")
    parser.add_argument("--repeats", type=int, default=5, help="runs per model (default: 5)")
    options = parser.parse_args()
    if unknown := [name for name in options.cases if name not in CASES]:
        parser.error(f"unknown case {unknown[0]!r}: choose from {', '.join(CASES)}")
    if options.seed < 0 or options.repeats < 1:
        parser.error("--seed must be at least 0, and --repeats at least 1")
    if options.only != "credence" and "CMDSTAN" not in os.environ:
        parser.error("set CMDSTAN to CmdStan's folder (see benchmarks/README.md)")
    return options


if __name__ == "__main__":
    sys.exit(main())
