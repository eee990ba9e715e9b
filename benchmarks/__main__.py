"""Time Credence beside its peers, and write the tables of docs/performance.md."""

import argparse
import gc
import os
import sys
import traceback
from collections.abc import Callable
from datetime import date

from benchmarks.service.cluster import Cluster
from benchmarks.speed import page, setting
from benchmarks.speed.section import Bench, Row, once
from benchmarks.speed.sections import SECTIONS


def main(argv: list[str] | None = None) -> int:
    """Exits with 1 if a case or a check failed. A missed target is a finding, not a failure."""
    options = _parse(argv)
    load, failed = os.getloadavg()[0], False
    stamp = f"Run on {date.today()} with seed {options.seed}, from a load of {load:.1f}."
    with Cluster() as cluster:
        bench = Bench(cluster, options.seed, options.repeats, peers=options.only is None)
        for name, chosen in options.choices or [(name, []) for name in SECTIONS]:
            section, whole = SECTIONS[name], bench.peers and not chosen
            rows = {
                case: _attempt(f"{name}:{case}", section.cases[case], bench)
                for case in chosen or section.cases
            }
            failed |= any(row.doubts for row in rows.values())
            verdicts = [page.verdict(name, t, rows.values()) for t in section.targets if whole]
            text = page.findings(rows)
            print(*filter(None, [f"## {name}", text, page.table(verdicts)]), "", sep="\n\n")
            if whole and not options.no_write:
                written = page.with_block(page.PAGE.read_text(), name, f"{text}\n\n{stamp}")
                written = page.with_block(written, "setting", setting.describe())
                page.PAGE.write_text(page.with_verdicts(written, verdicts, list(SECTIONS)))
    return int(failed)


def _attempt(name: str, measure: Callable[[Bench], Row], bench: Bench) -> Row:
    """One case's failure is a finding, and must not lose the others."""
    gc.collect()
    gc.freeze()  # or a collection within a timed call would walk all that the peers have built
    try:
        row, seconds = once(measure, bench)
    except Exception as error:
        traceback.print_exc()
        cause = " ".join(f"{type(error).__name__}: {error}".split())
        return Row({}, doubts=[f"it ended with {cause[:200]}"])
    print(f"{name} took {seconds:.1f} s", file=sys.stderr)
    return row


def _choice(text: str) -> tuple[str, list[str]]:
    name, _, listed = text.partition(":")
    if name not in SECTIONS:
        raise argparse.ArgumentTypeError(f"no section {name!r}: choose from {', '.join(SECTIONS)}")
    cases, known = listed.split(",") if listed else [], SECTIONS[name].cases
    if unknown := [case for case in cases if case not in known]:
        raise argparse.ArgumentTypeError(f"no case {unknown[0]!r}: choose from {', '.join(known)}")
    return name, cases


def _parse(argv: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name}:{','.join(each.cases)}" for name, each in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("choices", nargs="*", type=_choice, metavar="SECTION[:CASE,...]", help="default: all")
    add("--only", choices=["credence"], help="leave out the peers, and write nothing")
    add("--no-write", action="store_true", help="leave the page as it is")
    add(
        "--seed", type=int, default=0, help="draws the sizes, data and samplers' seeds (default: 0)"
    )
    add("--repeats", type=int, default=3, help="timed runs of each sampler (default: 3)")
    options = parser.parse_args(argv)
    if options.seed < 0 or options.repeats < 1:
        parser.error("--seed must be at least 0, and --repeats at least 1")
    return options


if __name__ == "__main__":
    sys.exit(main())
