"""Runs `fit`, `evaluate` or `compare`: reads the file, asks the question, shows the answer."""

import json
import re
import shlex
import sys
from argparse import Namespace
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from app.cli.arguments import flag
from app.cli.files import STDIN, ReportFile, read_content, refusing, write_out
from app.cli.terminal import progress_bar, summary
from app.loading import loading
from app.reports.content import Caution, printable
from core.errors import InputError

if TYPE_CHECKING:
    from app.settings import Settings


def analyse(given: Namespace, argv: list[str], settings: "Settings") -> None:
    for argument in argv:
        # Python holds undecodable bytes as surrogates, which may stand in a path but not in JSON.
        is_path = argument in (given.file, given.report) or argument.startswith("@")
        if not is_path and re.search("[\udc80-\udcff]", argument):
            detail = f"The argument '{argument}' is not UTF-8. Check the terminal's encoding."
            raise InputError("bad_encoding", detail)
    if given.file != STDIN:  # before the model is read, in case the two were swapped
        with refusing("read", given.file):
            Path(given.file).stat()
    with loading():
        from app.cli.request import files_named, request_of
        from app.local import Question

        fit = "posterior" if given.posterior else "mle"
        request = request_of(given)
        if given.command == "fit":
            _require_for_fit(request, given.posterior)
        question = Question(fit if given.command == "fit" else given.command, request)
    inputs = [given.file, *files_named(given)]
    target = None if given.report is None else ReportFile(given.report, inputs)

    content = read_content(given.file, settings.max_expanded_bytes)
    digest = sha256(content).hexdigest() if target else ""
    with progress_bar():
        data, cautions = _read(content, given, settings)
        del content
        answer = question.ask(data, cautions, with_plots=bool(target))

    try:
        if given.json:
            for caution in cautions:  # the service gives these with the upload, not the answer
                print(printable(f"credence: warning: {caution.message}"), file=sys.stderr)
            write_out(answer.json + b"\n")
        else:
            write_out(summary(answer.report))
    finally:  # neither is lost with the other
        if target:
            source = "Standard input" if given.file == STDIN else "The file"
            note = f"{source} has the SHA-256 {digest}."
            target.write(answer.page(shlex.join(["credence", *argv]), note))


def _require_for_fit(request: dict[str, Any], posterior: bool) -> None:
    if not posterior and "sampler" in request:
        detail = "Only a fit with --posterior samples. Add that, or drop the sampler's options."
        raise InputError("conflicting_fields", detail)
    if posterior and request.keys() & {"optimizer", "interval"}:
        detail = "--interval and the optimizer's options are for a fit without --posterior."
        raise InputError("conflicting_fields", detail)


def _read(
    content: bytes, given: Namespace, settings: "Settings"
) -> tuple[dict[str, Any], list[Caution]]:
    with loading():
        from app.datasets.cells import cells_of
        from app.datasets.reading import ReadLimits, ReadOptions, read_table
        from app.validation import parse

    def with_flags(message: str) -> str:
        """The reader names its options as a URL has them, in sentences that also quote cells."""
        named = re.findall(r"\b[a-z]+_[a-z]+\b|\b[a-z]+(?==)", message)
        flags = [flag(name) for name in dict.fromkeys(named) if name in ReadOptions.model_fields]
        return f"{message} (On the command line: {', '.join(flags)}.)" if flags else message

    options = parse(ReadOptions, json.dumps(given.reading).encode())
    limits = ReadLimits.of(settings)
    try:
        parsed = read_table(content, options, limits)
    except InputError as error:
        raise replace(error, detail=with_flags(error.detail)) from None
    cautions = [Caution(each.code, with_flags(each.message)) for each in parsed.notices]
    return cells_of(parsed.table), cautions
