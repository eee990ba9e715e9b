"""The peer: precompiled CmdStan, set up as an expert would."""

import hashlib
import json
import math
import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.cases import Case, StanForm
from benchmarks.measure import TARGET_ESS, Result, Run, summarise

CHAINS = 2
WARMUP = 500
PILOT_DRAWS = 1000
METRICS = ("diag_e", "dense_e")

PROGRAMS = Path(__file__).parent / "stan"
BUILDS = Path(__file__).parent / "build"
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
class CmdStan:
    home: Path

    def version(self) -> str:
        stanc = subprocess.check_output([self.home / "bin/stanc", "--version"], text=True)
        return stanc.split()[1].removeprefix("v")

    def compile(self, program: str) -> Path:
        """Build a program, unless this CmdStan has already built it with these flags."""
        recipe = repr((self.home, self.version(), BUILD_FLAGS)).encode()
        folder = BUILDS.resolve() / hashlib.sha256(recipe).hexdigest()[:8]
        source = (PROGRAMS / f"{program}.stan").read_bytes()
        executable = folder / f"{program}_{hashlib.sha256(source).hexdigest()[:8]}"
        if not executable.exists():
            folder.mkdir(parents=True, exist_ok=True)
            executable.with_suffix(".stan").write_bytes(source)
            # The stock main.o aligns Eigen's memory for another instruction set, so build our own.
            command = ["make", "-s", f"CMDSTAN_MAIN_O={folder / 'main.o'}", str(executable)]
            subprocess.run(
                command, cwd=self.home, env=os.environ | BUILD_FLAGS, stdout=2, check=True
            )
        return executable

    def measure(self, case: Case, seeds: range) -> Result:
        """Find the fastest set-up by pilot runs, then time it afresh on each seed."""
        pilots = [
            (self._sample(form, metric, PILOT_DRAWS, seeds.stop), form, metric)
            for form in case.stan_forms
            for metric in METRICS
        ]
        pilot, form, metric = min(pilots, key=lambda tried: _seconds_to_target(tried[0]))
        draws = math.ceil(PILOT_DRAWS * TARGET_ESS / pilot.summary.ess)
        return Result(
            [self._sample(form, metric, draws, seed) for seed in seeds],
            setup=", ".join(filter(None, [form.label, metric, f"{CHAINS} × {draws:,} draws"])),
        )

    def _sample(self, form: StanForm, metric: str, draws: int, seed: int) -> Run:
        executable = self.compile(form.program)
        with TemporaryDirectory() as folder:
            Path(folder, "data.json").write_text(json.dumps(form.data, default=np.ndarray.tolist))

            def run_chain(chain: int) -> Path:
                arguments = (
                    f"id={chain} random seed={seed} data file=data.json "
                    f"output file={chain}.csv refresh=0 method=sample num_warmup={WARMUP} "
                    f"num_samples={draws} algorithm=hmc metric={metric}"
                )
                command = [str(executable), *arguments.split()]
                subprocess.run(command, cwd=folder, capture_output=True, check=True)
                return Path(folder, f"{chain}.csv")

            start = time.perf_counter()
            with ThreadPoolExecutor(CHAINS) as pool:
                files = list(pool.map(run_chain, range(1, CHAINS + 1)))
            wall = time.perf_counter() - start
            chains, sampling = zip(*map(_read_chain, files), strict=True)
        columns = {name: np.stack([chain[name] for chain in chains]) for name in chains[0]}
        return Run(summarise(form.report(columns)), {"wall": wall, "sampling": max(sampling)})


def _seconds_to_target(pilot: Run) -> float:
    """The wall time that the pilot's set-up would need: only its sampling phase grows."""
    wall, sampling = pilot.seconds["wall"], pilot.seconds["sampling"]
    return wall - sampling + sampling * TARGET_ESS / pilot.summary.ess


def _read_chain(file: Path) -> tuple[dict[str, np.ndarray], float]:
    """A chain's columns, and the seconds that Stan says its sampling phase took."""
    text = file.read_text()
    header, *rows = (line for line in text.splitlines() if line and not line.startswith("#"))
    (seconds,) = re.findall(r" (\S+) seconds \(Sampling\)", text)
    columns = np.loadtxt(rows, delimiter=",", unpack=True)
    return dict(zip(header.split(","), columns, strict=True)), float(seconds)
