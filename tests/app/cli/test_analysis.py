"""What `fit`, `evaluate` and `compare` ask, print and refuse."""

import gzip
import json
import re
import shlex
import subprocess
from contextlib import redirect_stdout
from hashlib import sha256
from pathlib import Path

import pytest
from rich.cells import cell_len

from app import cli
from app.cli.arguments import flag
from app.datasets.reading import ReadOptions
from app.modelling import ModelSchema
from tests.app.cli.running import COMMAND, TOP, asked, environment, run

FIT = ("fit", "nitrofen.csv", "total ~ conc")
MANUAL = (TOP / "docs" / "command-line.md").read_text(encoding="utf-8")
COMMANDS = [
    line
    for block in re.findall(r"```sh\n(.*?)```", MANUAL, re.DOTALL)
    for line in block.replace("\\\n", "").splitlines()
]
STYLE = re.compile(r"\x1b\[[\d;]*m")


@pytest.mark.parametrize("line", COMMANDS, ids=lambda line: line[:40])
def test_the_manuals_commands_run(line):
    if "|" in line or ">" in line:
        script = f'credence() {{ {shlex.join(COMMAND)} "$@"; }}; {line}'
        ran = subprocess.run(["sh", "-c", script], env=environment(), capture_output=True)
        assert (ran.returncode, ran.stderr) == (0, b"")
        assert b"Intercept" in (ran.stdout or Path("curves.json").read_bytes())
    else:
        ran = run(*shlex.split(line)[1:])
        assert (ran.status, ran.err) == (0, "")
        assert re.search(r"\d\.\d", ran.out)


@pytest.mark.parametrize("session", re.findall(r"```console\n\$ (.*?)```", MANUAL, re.DOTALL))
def test_the_manual_shows_what_is_printed(session):
    line, shown = session.split("\n", 1)
    ran = run(*shlex.split(line)[1:])
    words = shown.removesuffix("...\n").split()
    assert (ran.out + ran.err).split()[: len(words)] == words


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("mle", "fit nitrofen.csv 'total ~ conc' --interval profile --level 0.9"),
        ("posterior", "fit nitrofen.csv 'total ~ conc' --posterior --seed 3"),
        ("evaluate", "evaluate penguins.csv 'bill_length_mm ~ species' --criteria aic,loo"),
        ("compare", "compare nitrofen.csv 'total ~ 1' 'total ~ conc' --criteria waic"),
    ],
)
def test_json_is_the_services_answer(client, path, line):
    argv = shlex.split(line)
    dataset = client.post("/v1/datasets", content=Path(argv[1]).read_bytes()).json()["id"]
    answer = client.post(f"/v1/{path}", json=asked(line) | {"dataset": dataset})
    assert run(*argv, "--json") == (0, answer.text + "\n", "")


def test_every_field_of_a_model_and_an_upload_has_its_option():
    manual = run("fit", "--help").out.split()
    fields = {*ModelSchema.model_fields, *ReadOptions.model_fields}
    lacking = {field for field in fields if flag(field) not in manual}
    assert lacking == {"formula", "likelihood", "log_likelihood", "priors"}  # the last is --prior


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("y ~ x", "formula"),
        ("y ~ lgamma(x)", "formula"),
        ("y ~ normal_cdf(x)", "formula"),
        ("y ~ gamma", "formula"),
        ("y ~ poly(x, 2)", "formula"),
        ("y ~ scale(x)", "formula"),
        ("y ~ offset(x)", "formula"),
        ("y ~ factor(x)", "formula"),
        ("y ~ (gamma(a, b))", "likelihood"),
        ("y ~ mixture(w, normal(a, s), normal(b, s))", "likelihood"),
        ("y ~ poison(rate)", "likelihood"),
    ],
)
def test_a_statement_is_told_from_a_formula(text, kind):
    assert asked(f"fit f '{text}'") == {"model": {kind: text}}


def test_options_belong_to_their_model_or_to_all():
    request = asked(
        "compare --family gamma f 'y ~ 1' --prior a=A -m 'y ~ x' --prior 'I(x==1) = B' --seed 2"
        " -m 'y ~ z' --family normal --bounds z=,4 --max-seconds 3"
        """ --request '{"seed": 1, "sampler": {"walkers": 8}}'"""
    )
    assert request == {
        "models": [
            {"formula": "y ~ 1", "family": "gamma", "priors": {"a": "A"}},
            {"formula": "y ~ x", "family": "gamma", "priors": {"a": "A", "I(x==1)": "B"}},
            {
                "formula": "y ~ z",
                "family": "normal",
                "priors": {"a": "A"},
                "bounds": {"z": [None, 4]},
            },
        ],
        "seed": 2,
        "sampler": {"walkers": 8, "max_seconds": 3},
    }


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_request_may_be_a_file_as_any_editor_saves_it(encoding):
    Path("r.json").write_text('{"model": {"formula": "total ~ conc"}}', encoding)
    assert run("fit", "nitrofen.csv", "--request", "@r.json") == run(*FIT)


def test_the_file_is_read_as_an_upload_is():
    rows = Path("nitrofen.csv").read_text().replace(",", ";")
    Path("saved").write_bytes(gzip.compress(f"Trial 7\n\n{rows}80;-99\n".encode("utf-16")))
    argv = ("fit", "saved", "total ~ conc", "--missing", "-99")
    ran = run(*argv, "--json")
    answer, clean = json.loads(ran.out), json.loads(run(*FIT, "--json").out)
    assert (answer["parameters"], answer["rows_dropped"]) == (clean["parameters"], 1)
    assert "Trial 7" in ran.err
    assert "Trial 7" in run(*argv).out


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("fit absent.csv 'y ~ x'", 1, "Cannot read 'absent.csv': No such file"),
        ("fit . 'y ~ x'", 1, "Cannot read '.': Is a directory"),
        ("fit nitrofen.csv", 1, "Give a model"),
        ("fit nitrofen.csv total + conc", 1, "single quotes"),
        ("fit nitrofen.csv 'total ~ poison(r)'", 1, "Did you mean 'poisson'"),
        ("fit nitrofen.csv 'total ~ conc' --level 95", 1, "level: should be less than 1"),
        ("fit nitrofen.csv 'total ~ conc' --level nan", 1, "level: should be a finite"),
        ("fit nitrofen.csv 'total ~ conc' --min-ess 50", 1, "--posterior"),
        ("fit nitrofen.csv 'total ~ conc' --separator :", 1, "separator: should be 'comma'"),
        ("fit nitrofen.csv 'total ~ conc' --start conc", 2, "--start: write a name"),
        ("fit nitrofen.csv 'total ~ conc' --start a=1 --start a=2", 2, "for 'a' is given twice"),
        ("fit nitrofen.csv 'total ~ conc' --prior 'conc=normal(0)'", 1, "priors.conc"),
        ("fit nitrofen.csv '{\"formula\": }'", 1, "not valid JSON, at line 1"),
        ("fit nitrofen.csv @absent.json", 1, "Cannot read 'absent.json'"),
        ("fit nitrofen.csv 'total ~ 1' --request '{\"sed\": 1}'", 1, "Did you mean 'seed'"),
        ("fit nitrofen.csv 'total ~ 1' --request '{\"data\": {}}'", 1, "Leave 'data' out"),
        ("fit nitrofen.csv 'total ~ 1' --request []", 1, "a JSON object"),
        ("fit nitrofen.csv 'total ~ 1' --sheet caf\udce9", 1, "is not UTF-8"),
        ("fit nitrofen.csv 'total ~ 1' --x\x1b[2J", 2, r"--x\u001b[2J"),
        ("fit penguins.csv 'bill_length_mm ~ 1' --family poisson", 1, "row 1"),
        ("fit penguins.csv 'species ~ 1' --numbers species", 1, "--missing"),
        ("compare nitrofen.csv 'total ~ 1' 'total ~ cnc'", 1, "in model 2"),
        ("compare nitrofen.csv 'total ~ 1' --name a 'total ~ conc' --name b", 2, "Put -m before"),
    ],
)
def test_bad_input_is_refused_with_its_cause(line, status, message):
    ran = run(*shlex.split(line))
    assert (ran.status, ran.out) == (status, "")
    assert message in ran.err


@pytest.mark.parametrize("limit", ["CREDENCE_MAX_ROWS", "CREDENCE_MAX_EXPANDED_BYTES"])
def test_the_services_limits_hold(monkeypatch, limit):
    monkeypatch.setenv(limit, "20")
    assert limit in run(*FIT).err


def test_the_caret_stands_under_the_fault_after_wide_characters():
    *_, text, caret = run("fit", "nitrofen.csv", "体重 ~ 身長 + + )").err.splitlines()
    assert cell_len(text[: text.index(")")]) == caret.index("^")


def test_users_text_stays_text_and_keeps_the_columns_aligned():
    names = ["[bold]x[/bold]", "身長（cm）", ":smile:$1", "\x1b[2J\x9b\u202e"]
    rows = [f"{row * 7 % 11},{names[row % 4]}" for row in range(20)]
    Path("odd.csv").write_text("\n".join(["y,g", *rows]), "utf-8")
    out = STYLE.sub("", run("fit", "odd.csv", "y ~ 0 + g", terminal=True).out)
    shown = [*names[:3], r"\u001b[2J\u009b\u202e"]
    starts = tuple(f"g[{name}]  " for name in shown)
    lines = [line for line in out.splitlines() if line.startswith(starts)]
    assert len(lines) == 4
    assert len(set(map(cell_len, lines))) == 1
    assert not re.search("[\x1b\x9b\u202e]", out + run("fit", "odd.csv", "g ~ `\x1b[2J`").err)
    assert r"\u8eab" in run("fit", "odd.csv", "y ~ 0 + g", encoding="ascii").out


def test_a_narrow_terminal_loses_no_number(monkeypatch):
    argv = ("evaluate", "penguins.csv", "bill_length_mm ~ species")
    wide = run(*argv).out
    monkeypatch.setenv("COLUMNS", "44")
    narrow = STYLE.sub("", run(*argv, terminal=True).out)
    assert max(map(cell_len, narrow.splitlines())) <= 44
    assert sorted(re.findall(r"\d+\.\d+", narrow)) == sorted(re.findall(r"\d+\.\d+", wide))


def test_a_report_replaces_a_file_and_keeps_its_link_and_mode():
    Path("old.html").touch(0o600)
    Path("link.html").symlink_to("old.html")
    assert run(*FIT, "--report", "link.html") == run(*FIT)
    page = Path("old.html").read_text("utf-8")
    assert "<svg" in page
    assert "credence fit nitrofen.csv" in page
    assert sha256(Path("nitrofen.csv").read_bytes()).hexdigest() in page
    assert Path("old.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "target", ["absent/r.html", ".", "", "-", "new/", "x" * 300, "./nitrofen.csv", "same", "m.json"]
)
def test_a_bad_report_path_is_found_before_the_work_and_harms_nothing(target):
    Path("same").symlink_to("nitrofen.csv")
    Path("m.json").write_text('{"formula": "total ~ unknown"}')
    before = {file: file.read_bytes() for file in Path().iterdir()}
    ran = run("fit", "nitrofen.csv", "@m.json", "--report", target)
    assert ran.status == 1
    assert "report" in ran.err
    assert {file: file.read_bytes() for file in Path().iterdir()} == before


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_output_to_a_full_disk_is_refused_in_a_line(capsys):
    with Path("/dev/full").open("w") as full, redirect_stdout(full), pytest.raises(SystemExit):
        cli.main(list(FIT))
    assert (
        capsys.readouterr().err == "credence: Cannot write the answer: No space left on device.\n"
    )


def test_a_failure_leaves_the_last_report(monkeypatch):
    Path("r.html").write_text("last")
    before = set(Path().iterdir())
    assert run("fit", "nitrofen.csv", "total ~ unknown", "--report", "r.html").status == 1

    def fill_the_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    ran = run(*FIT, "--report", "r.html")
    assert (ran.status, ran.out) == (1, run(*FIT).out)
    assert "No space left" in ran.err
    assert (Path("r.html").read_text(), set(Path().iterdir())) == ("last", before)
