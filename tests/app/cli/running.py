"""Runs the command, in this process or in one of its own."""

import os
import shlex
import sys
from argparse import ArgumentParser
from contextlib import redirect_stderr, redirect_stdout
from io import BytesIO, StringIO, TextIOWrapper
from pathlib import Path
from typing import NamedTuple

import pandas  # noqa: F401 - before the command hides it from this process

from app import cli
from app.cli.arguments import add_analyses
from app.cli.request import request_of

TOP = Path(__file__).parents[3]
EXAMPLES = TOP / "app" / "examples"
COMMAND = [sys.executable, "-m", "app.cli"]


class Ran(NamedTuple):
    status: int
    out: str
    err: str


class Output(TextIOWrapper):
    terminal = False

    def isatty(self):
        return self.terminal


def run(*argv, terminal=False, encoding="utf-8"):
    out, err, status = Output(BytesIO(), encoding), StringIO(), 0
    out.terminal = terminal
    with redirect_stdout(out), redirect_stderr(err):
        try:
            cli.main(list(map(str, argv)))
        except SystemExit as end:
            status = end.code
    out.flush()
    return Ran(status, out.buffer.getvalue().decode(encoding), err.getvalue())


def environment():
    return os.environ | {"PYTHONPATH": str(TOP), "TERM": "xterm"}


def asked(line):
    """The request that a command makes."""
    command, *argv = shlex.split(line)
    parser = add_analyses(ArgumentParser().add_subparsers())[command]
    return request_of(parser.parse_intermixed_args(argv))
