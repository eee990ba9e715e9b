"""What only a process of its own shows: imports, pipes, signals and a terminal."""

import os
import pty
import select
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.app.cli.running import COMMAND, environment

FIT = ["fit", "nitrofen.csv", "total ~ conc"]


@pytest.mark.parametrize(
    ("argv", "unwanted"),
    [
        (["--help"], {"pydantic", "numpy", "rich"}),
        (FIT, {"fastapi", "sqlalchemy", "matplotlib", "jinja2", "emcee", "pandas.core"}),
    ],
)
def test_it_loads_only_what_it_needs(argv, unwanted):
    command = [sys.executable, "-X", "importtime", *COMMAND[1:], *argv]
    ran = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "argparse" in loaded
    assert not loaded & unwanted


def test_a_closed_pipe_ends_it_quietly_with_its_report():
    reader, writer = os.pipe()
    os.close(reader)
    command = [*COMMAND, *FIT, "--report", "r.html"]
    ran = subprocess.run(command, env=environment(), stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (141, b"")
    assert "</html>" in Path("r.html").read_text("utf-8")


def test_a_terminal_gets_a_bar_and_ctrl_c_leaves_it_clean():
    Path("r.html").write_text("last")
    screen, terminal = pty.openpty()
    endless = ["penguins.csv", "bill_length_mm ~ 1", "--components", "3", "--min-ess", "1e7"]
    command = [*COMMAND, "evaluate", *endless, "--report", "r.html"]
    shown = b""
    with subprocess.Popen(
        command,
        env=environment(),
        stdout=subprocess.PIPE,
        stderr=terminal,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # `&` would ignore it
    ) as process:
        while b"%" not in shown and select.select([screen], [], [], 30)[0]:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.stdout.read() == b""
    while select.select([screen], [], [], 0)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert process.returncode == -signal.SIGINT
    assert b"%" in shown
    assert b"Traceback" not in shown
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l")  # the cursor is back
    assert Path("r.html").read_text() == "last"
