"""Feeds mangled models and files to the model builder and the upload reader.

    python -m benchmarks.fuzz --seconds 600

Each case runs in a child process under a memory cap. Anything but a result or an InputError is a
failure, as is a hang or a crash. A case follows from its target and number, so
`--replay files 1234` runs one again in this process.
"""

import argparse
import datetime as dt
import faulthandler
import gzip
import io
import itertools
import multiprocessing
import re
import resource
import sys
import time
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import cache
from random import Random
from typing import Any

import openpyxl
import pyarrow as pa
from pyarrow import parquet

from app.datasets.reading import ReadLimits, ReadOptions, read_table
from core.errors import InputError
from core.model import ModelSpec, build_model
from core.table import Table

DATA = {
    "y": [0.5, 1.25, 2.0, 3.5, 0.75, 4.0, 2.5, 1.5, 3.0, None, 5.5, 0.25],
    "x": [-1.5, 0.0, 2.0, 3.0, 1.0, 1e3, -2.0, 0.5, 4.0, 1.0, 2.5, 7.0],
    "k": [0, 1, 3, 2, 0, 5, 1, 2, 4, 1, 0, 3],
    "b": [True, False, False] * 4,
    "g": list("aabbccaabbcc"),
    "one": [1] * 12,
}
MODELS: list[dict[str, Any]] = [
    {"formula": "y ~ x + I(x^2) + C(k) + g:x - 1", "priors": {"x": "normal(0, 1)"}},
    {"formula": "log(y) ~ poly(x, 2) + (g + b)^2", "family": "student_t"},
    {"formula": "k ~ scale(x) + offset(log(y)) + (1 + x | g/b)", "family": "poisson"},
    {"formula": "y ~ .", "formulas": {"sigma": "~ x"}, "derived": {"twice": "2 * Intercept"}},
    {"formula": "g ~ x", "family": "ordinal", "weights": "k"},
    {"formula": "y ~ x", "components": 2, "censored": "b"},
    {
        "likelihood": "y ~ normal(a[g] + top * (1 - exp(-rate * x)), sigma)",
        "priors": {"a": "normal(0, tau)", "tau": "half_cauchy(5)", "rate": "lognormal(-1, 1)"},
        "bounds": {"top": [0, None]},
    },
    {"likelihood": "y ~ mixture(w, gamma(a, 2), weibull(2, s))", "priors": {"w": "beta(2, 2)"}},
    {"likelihood": "k ~ binomial(5, logistic(a + (x > 1) * c))", "start": {"a": 0, "c": 1}},
    {"log_likelihood": "log(r) - r * y", "priors": {"r": "uniform(0, 10)"}},
]
WORDS = [
    *"+-*/^:|~(),[].`'<=",
    *DATA,
    *("**", "0", "1", "-1", "99", "1e308", "1e-320", "1e999", "pi", "λ", "\0", "sigma", "a"),
    *("log(", "exp(", "sqrt(", "lgamma(", "abs(", "I(", "C(", "poly(", "offset(", "(1 | g)"),
    *("normal", "beta", "uniform", "poisson", "dirichlet", "flat()", "mixture", "bernoulli"),
]
FAMILIES = ["gamma", "beta", "bernoulli", "binomial", "categorical", "zero_inflated_poisson"]

ROWS: list[list[Any]] = [
    ["name", "day", "x", "k", "ok"],
    ["Zoë", dt.date(2024, 1, 15), 1234.5, 3, True],
    ["東京", dt.date(2023, 2, 3), -0.125, 1500, False],
    ["b", dt.date(1999, 12, 1), None, 7, True],
]
CELLS = [
    *("", " ", '"', '""', "\n", "\r", ",", ";", "\t", "\0", "\ufeff", "NA", "-", "#N/A", "sep=;"),
    *("1.234", "1,234", "1 234,5", "007", "(5)", "5%", "$5", "5 kg", "１２", "٣", "1e999", "nan"),
    *("9" * 19, "9" * 400, "01/02/03", "31.02.2024", "0000-01-01", "1 May 24 25:00", "Total"),
    *("Mean", "Note: a", "x", "true", "1048576", "XFD", "<", ">"),
]
OPTIONS: dict[str, list[Any]] = {
    "separator": ["comma", "semicolon", "tab", "space"],
    "decimal": ["point", "comma"],
    "encoding": ["utf-8", "utf-16", "cp932", "utf-7", "unicode_escape", "hex", "\0"],
    "sheet": ["Sheet", ""],
    "header_row": [0, 1, 2, 999],
    "last_row": [1, 2, 3],
    "skip_rows": [[1], [2, -1, 10**30]],
    "pad_rows": [True],
    "date_order": ["dmy", "ymd"],
    "missing": [["3"], ["", "1,5", "true"]],
    "text": [["x"], ["day", "ok"]],
    "numbers": [["name"], ["k"]],
}


def mangled(parts: list[Any], spares: list[Any], rng: Random) -> list[Any]:
    """A few parts replaced, inserted, dropped or repeated."""
    parts = list(parts)
    for _ in range(rng.choice([0, 1, 1, 1, 2, 3, 8])):
        at = rng.randrange(len(parts) + 1)
        old, new = parts[at : at + 1], [rng.choice(spares)]
        repeated = parts[at : at + rng.randint(1, 4)] * rng.choice([2, 2, 40, 500])
        parts[at : at + 1] = rng.choice([new, new, new, new + old, [], repeated])
    return parts


def fuzz_model(rng: Random) -> None:
    def varied(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: varied(inner) for key, inner in value.items()}
        if isinstance(value, str) and rng.random() < 0.6:
            return "".join(mangled(re.findall(r"\w+\s*|\S\s*", value), WORDS, rng))
        return value

    fields = varied(rng.choice(MODELS))
    if "formula" in fields and rng.random() < 0.2:
        fields["family"] = rng.choice(FAMILIES)
    rows = rng.choice([1, 2, 12, 12, 12, 12])
    build_model(ModelSpec(**fields), Table({name: cells[:rows] for name, cells in DATA.items()}))


def _text_file(rng: Random) -> bytes:
    separator, line_end = rng.choice(",,;\t "), rng.choice(["\n", "\n", "\r\n", "\r"])
    columns = rng.sample(range(5), rng.randint(1, 5))
    rows = [ROWS[0], *ROWS[1:] * rng.choice([1, 1, 1, 300])]
    cells = [["" if row[at] is None else str(row[at]) for at in columns] for row in rows]
    if rng.random() < 0.5:
        spellings = rng.sample(CELLS, 2)
        for row in cells[1:]:
            row[-1] = rng.choice(spellings)
    text = line_end.join(map(separator.join, cells)) + line_end
    text = "".join(mangled(re.split(r"([,;\s])", text), CELLS, rng))
    return text.encode(rng.choice(["utf-8"] * 5 + ["utf-16", "cp1252", "cp932"]), "replace")


@cache
def _workbook_parts() -> dict[str, bytes]:
    book = openpyxl.Workbook()
    for row in ROWS:
        book.active.append(row)
    book.active.merge_cells("A3:A4")
    book.save(stream := io.BytesIO())
    with zipfile.ZipFile(stream) as archive:  # without the part that holds today's date
        return {name: archive.read(name) for name in archive.namelist() if "docProps" not in name}


def _workbook(rng: Random) -> bytes:
    """Mangled inside the archive, where a checksum does not give it away."""
    parts = dict(_workbook_parts())
    name = rng.choice(["xl/worksheets/sheet1.xml"] * 20 + list(parts))
    tokens = re.findall(r"\d+|[^\W\d]+|\W", parts[name].decode())
    parts[name] = "".join(mangled(tokens, CELLS, rng)).encode()
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(zipfile.ZipInfo(name), part)
    return stream.getvalue()


def _parquet(rng: Random) -> bytes:
    names = [rng.choice([name] * 5 + CELLS[:2] + ["x"]) for name in ROWS[0]]
    table = pa.table([list(cells) for cells in zip(*ROWS[1:], strict=True)], names)
    parquet.write_table(
        table, stream := io.BytesIO(), compression="none", store_schema=rng.random() < 0.3
    )
    return stream.getvalue()


def fuzz_file(rng: Random) -> None:
    make = rng.choice([_text_file] * 4 + [_workbook, _parquet])
    content = bytearray(make(rng))
    if rng.random() < 0.05:
        content = bytearray(gzip.compress(content, mtime=0))
    if content and rng.random() < (0.8 if make is _parquet else 0.15):
        for _ in range(rng.randint(1, 3)):
            content[rng.randrange(len(content))] = rng.randrange(256)
    chosen = rng.sample(list(OPTIONS), rng.choice([0, 0, 0, 1, 1, 3]))
    options = ReadOptions(**{name: rng.choice(OPTIONS[name]) for name in chosen})
    limits = ReadLimits(cells=2_000_000, expanded_bytes=2**27)  # in proportion to the memory cap
    table = read_table(bytes(content), options, limits).table
    table.validate(full=True)
    assert table.num_rows
    assert len(set(table.column_names)) == table.num_columns > 0
    assert set(table.schema.types) <= {pa.float64(), pa.int64(), pa.bool_(), pa.string()}


TARGETS: dict[str, Callable[[Random], None]] = {"models": fuzz_model, "files": fuzz_file}


Runner = Callable[[str, int], str]


def run_case(target: str, number: int) -> str:
    try:
        TARGETS[target](Random(number))
    except InputError:
        return "refused"
    return "accepted"


def _run_within(run: Runner, megabytes: int, patience: float, target: str, number: int) -> str:
    """A case that hangs prints where, and ends its process."""
    resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
    faulthandler.dump_traceback_later(patience, exit=True)
    try:
        return run(target, number)
    finally:
        faulthandler.cancel_dump_traceback_later()


def fuzz(
    cases: Iterable[tuple[str, int]],
    megabytes: int = 2048,
    patience: float = 20,
    run: Runner = run_case,
) -> tuple[Counter[tuple[str, str]], list[str]]:
    """The count of each target's outcomes, and a line for each failure."""
    outcomes: Counter[tuple[str, str]] = Counter()
    failures = []
    spawn, left = multiprocessing.get_context("spawn"), iter(cases)
    while True:
        with ProcessPoolExecutor(1, spawn) as pool:
            for target, number in left:
                case = pool.submit(_run_within, run, megabytes, patience, target, number)
                outcomes[target, "failed" if (error := case.exception()) else case.result()] += 1
                if error:
                    failures.append(f"{target} {number}: {type(error).__name__}: {error!s:.200}")
                if isinstance(error, BrokenExecutor):
                    break
            else:
                return outcomes, failures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0, help="the number of the first case")
    parser.add_argument("--megabytes", type=int, default=2048, help="the memory cap")
    parser.add_argument("--only", choices=TARGETS)
    parser.add_argument("--replay", nargs=2, metavar=("TARGET", "NUMBER"))
    arguments = parser.parse_args()
    if arguments.replay:
        print(run_case(arguments.replay[0], int(arguments.replay[1])))
        return
    end = time.monotonic() + arguments.seconds
    numbers = itertools.takewhile(lambda _: time.monotonic() < end, itertools.count(arguments.seed))
    targets = [arguments.only] if arguments.only else list(TARGETS)
    cases = ((target, number) for number in numbers for target in targets)
    outcomes, failures = fuzz(cases, arguments.megabytes)
    for (target, outcome), count in sorted(outcomes.items()):
        print(f"{target}: {count:,} {outcome}")
    sys.exit("\n".join(failures) or None)


if __name__ == "__main__":
    main()
