"""lme4, in an R process that has already read the data."""

import subprocess
from pathlib import Path
from tempfile import NamedTemporaryFile

import pyarrow as pa
from pyarrow import csv

from benchmarks.speed.cases import Case
from benchmarks.speed.peers import Fit

SCRIPT = Path(__file__).with_suffix(".R")


def fit(case: Case) -> Fit:
    with NamedTemporaryFile(suffix=".csv") as file:
        csv.write_csv(pa.table(case.data), file.name)
        command = ["Rscript", str(SCRIPT), file.name, case.model["formula"], case.family]
        seconds, height, *estimates = map(float, subprocess.check_output(command).split())
    return Fit(seconds, dict(zip(["Intercept", *case.predictors], estimates, strict=True)), height)


def version() -> str:
    expression = 'cat(format(packageVersion("lme4")), "on R", format(getRversion()))'
    return subprocess.check_output(["Rscript", "-e", expression], text=True)
