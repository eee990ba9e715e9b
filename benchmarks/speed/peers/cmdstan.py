"""Precompiled CmdStan, on the programs in `stan/`."""

import hashlib
import json
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.speed.cases import Case
from benchmarks.speed.draws import Draws, Run
from benchmarks.speed.peers import BUILDS
from benchmarks.speed.peers.forms import forms, mixture_start, reported
from benchmarks.speed.peers.tuning import CHAINS, Pilot, try_out

WARMUP = 500
METRICS = ("diag_e", "dense_e")
FAMILIES = ("normal", "bernoulli", "poisson", "negative_binomial", "student_t")

PROGRAMS = Path(__file__).parent / "stan"
# Set in the environment, these also displace conda's own -O2 and baseline instruction set.
BUILD_FLAGS = {
    "CXXFLAGS": "-march=native",
    "CPPFLAGS": "-DNDEBUG",
    "STANCFLAGS": "--O1",
    "STAN_CPP_OPTIMS": "true",
    "STAN_NO_RANGE_CHECKS": "true",
    "CXXFLAGS_FLTO": "",  # it would recompile all of CmdStan at every link
}


@dataclass(frozen=True)
class Setup:
    case: Case
    form: str
    metric: str

    @property
    def label(self) -> str:
        return ", ".join(filter(None, [self.form, self.metric]))

    def sample(self, draws: int, seed: int) -> tuple[Run, float]:
        executable, start = build(self.case.kind), "2"  # Stan's own random start
        with TemporaryDirectory() as folder:
            _write(Path(folder, "data.json"), _data(self.case, self.form))
            if self.case.kind == "mixture":
                _write(Path(folder, start := "start.json"), mixture_start(self.case))

            def run_chain(chain: int) -> Path:
                arguments = (
                    f"id={chain} random seed={seed} data file=data.json init={start} "
                    f"output file={chain}.csv refresh=0 method=sample num_warmup={WARMUP} "
                    f"num_samples={draws} algorithm=hmc metric={self.metric}"
                )
                command = [str(executable), *arguments.split()]
                subprocess.run(command, cwd=folder, capture_output=True, check=True)
                return Path(folder, f"{chain}.csv")

            began = time.perf_counter()
            with ThreadPoolExecutor(CHAINS) as pool:
                files = list(pool.map(run_chain, range(1, CHAINS + 1)))
            seconds = time.perf_counter() - began
            chains, sampling = zip(*map(_read_chain, files), strict=True)
        variables = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
        return Run(reported(self.case, self.form, variables), seconds), max(sampling)


def pilots(case: Case) -> list[Pilot[Setup]]:
    return try_out(Setup(case, form, metric) for form in forms(case) for metric in METRICS)


@cache
def version() -> str:
    stanc = subprocess.check_output([_home() / "bin/stanc", "--version"], text=True)
    return stanc.split()[1].removeprefix("v")


def build(program: str) -> Path:
    """Compile a program, unless this CmdStan has already done so with these flags."""
    recipe = repr((_home(), version(), BUILD_FLAGS)).encode()
    folder = BUILDS / f"stan-{hashlib.sha256(recipe).hexdigest()[:8]}"
    source = (PROGRAMS / f"{program}.stan").read_bytes()
    executable = folder / f"{program}_{hashlib.sha256(source).hexdigest()[:8]}"
    if not executable.exists():
        folder.mkdir(parents=True, exist_ok=True)
        executable.with_suffix(".stan").write_bytes(source)
        # The stock main.o aligns Eigen's memory for another instruction set, so build our own.
        command = ["make", "-s", f"CMDSTAN_MAIN_O={folder / 'main.o'}", str(executable)]
        subprocess.run(command, cwd=_home(), env=os.environ | BUILD_FLAGS, stdout=2, check=True)
    return executable


def _home() -> Path:
    if "CMDSTAN" not in os.environ:
        raise FileNotFoundError("Set CMDSTAN to CmdStan's folder.")
    return Path(os.environ["CMDSTAN"])


def _data(case: Case, form: str) -> dict[str, Any]:
    y = case.data["y"]
    data: dict[str, Any] = {"N": len(y)}
    if case.kind in ("glm", "intercepts"):
        whole = y.dtype.kind == "i"
        data |= {"X": case.design(), "K": len(case.predictors)}
        data |= {"family": FAMILIES.index(case.family) + 1, "counts": y.astype(int) * whole}
    if "g" in case.data:
        labels, places = case.groups()
        data |= {"J": len(labels), "g": places + 1, "centred": int(form == "centred")}
    if case.kind == "mixture":
        data["K"] = case.model["components"]
    return data | {name: case.data[name] for name in ("x", "y") if name in case.data}


def _write(file: Path, values: dict[str, Any]) -> None:
    file.write_text(json.dumps(values, default=np.ndarray.tolist))


def _read_chain(file: Path) -> tuple[Draws, float]:
    """Each variable as [draw, element], and the seconds that Stan says its sampling phase took."""
    text = file.read_text()
    header, *rows = (line for line in text.splitlines() if line and not line.startswith("#"))
    (seconds,) = re.findall(r" (\S+) seconds \(Sampling\)", text)
    owners = np.array([column.split(".")[0] for column in header.split(",")])
    values = np.loadtxt(rows, delimiter=",")
    return {name: values[:, owners == name] for name in set(owners.tolist())}, float(seconds)
