"""The benchmark's findings, as Markdown."""

import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from threadpoolctl import threadpool_info

from benchmarks.credence import Evaluation
from benchmarks.measure import MAX_R_HAT, Result, disagreements

ABSENT = "–"


@dataclass(frozen=True)
class Finding:
    """Everything measured on one case. A side that was not run is None."""

    title: str
    credence: Result | None
    stan: Result | None
    evaluation: Evaluation | None

    def sides(self) -> list[tuple[str, Result, str]]:
        """Each side that ran: its name, its result, and the clock that it is judged by."""
        both = [("Credence", self.credence, "http"), ("CmdStan", self.stan, "wall")]
        return [(name, result, clock) for name, result, clock in both if result]

    def doubts(self) -> list[str]:
        found = disagreements(self.credence, self.stan) if self.credence and self.stan else []
        for name, result, _ in self.sides():
            found += result.doubts
            if not result.r_hat <= MAX_R_HAT:
                found.append(f"{name}'s R-hat is {result.r_hat:.4f}")
        return found


def render(findings: Sequence[Finding]) -> str:
    sections = {
        "Smallest bulk ESS per second": table(map(_rates, findings)),
        "The runs": table(row for finding in findings for row in _runs(finding)),
        "`/v1/evaluate` with default settings": table(
            {"model": f.title, "seconds": f"{e.seconds:.3f}", "WBIC mcse": f"{e.wbic_mcse:.3f}"}
            for f in findings
            if (e := f.evaluation)
        ),
        "Failed checks": "\n".join(f"- {f.title}: {d}" for f in findings for d in f.doubts()),
    }
    return "\n\n".join(f"### {title}\n\n{body}" for title, body in sections.items() if body)


def machine() -> str:
    """The hardware, its load, and the libraries that the figures depend on."""
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    processor = models[0] if models else platform.machine()
    libraries = [f"{name} {version(name)}" for name in ("numpy", "scipy", "emcee", "arviz-stats")]
    kernels = {
        f"{blas['internal_api']} {blas['version']} ({blas.get('architecture', 'unknown')} kernel)"
        for blas in threadpool_info()
        if blas["user_api"] == "blas"
    }
    return (
        f"- {processor}, {os.cpu_count()} cores, {platform.system()}, "
        f"load {os.getloadavg()[0]:.1f} at the start\n"
        f"- Python {platform.python_version()}, {', '.join(libraries)}\n"
        f"- BLAS: {', '.join(sorted(kernels))}"
    )


def _rates(finding: Finding) -> dict[str, str]:
    ours, stan = finding.credence, finding.stan
    return {
        "model": finding.title,
        "Credence, HTTP": _rate(ours, "http"),
        "Credence, Python": _rate(ours, "python"),
        "CmdStan": _rate(stan, "wall"),
        "CmdStan, sampling only": _rate(stan, "sampling"),
        "HTTP ÷ CmdStan": f"{ours.rate('http') / stan.rate('wall'):.1f}×"
        if ours and stan
        else ABSENT,
        "checks": "**failed**" if finding.doubts() else "passed" if ours and stan else ABSENT,
    }


def _rate(result: Result | None, clock: str) -> str:
    return f"{result.rate(clock):,.0f}" if result else ABSENT


def _runs(finding: Finding) -> list[dict[str, str]]:
    return [
        {
            "model": finding.title,
            "sampler": f"{name} ({result.setup})" if result.setup else name,
            "seconds": f"{result.seconds(clock):.3f}",
            "ESS": f"{result.ess:,.0f}",
            "R-hat": f"{result.r_hat:.3f}",
        }
        for name, result, clock in finding.sides()
    ]


def table(records: Iterable[dict[str, str]]) -> str:
    rows = list(records)
    if not rows:
        return ""
    lines = [rows[0].keys(), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
