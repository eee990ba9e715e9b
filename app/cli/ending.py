"""How an analysis ends when it cannot finish: a message or none, and never a traceback."""

import re
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO, TextIOWrapper

from core.errors import InputError

_CLOSED_PIPE = 141  # as a shell reports a program that SIGPIPE ended
_CONTEXT = 36  # characters shown on either side of a fault in a text


@contextmanager
def ending_cleanly() -> Iterator[None]:
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed by the caller, as with 2>&-
            setattr(sys, name, TextIOWrapper(BytesIO()))
    try:
        yield
    except InputError as error:
        print(*_lines(error), sep="\n", file=sys.stderr)
        sys.exit(1)
    except MemoryError:
        print("credence: There is too little memory for this. Ask for less.", file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:
        sys.exit(_CLOSED_PIPE)
    except KeyboardInterrupt:
        # Dying of the signal, and not just exiting, also stops a shell's loop around the command.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)


def _lines(error: InputError) -> Iterator[str]:
    from rich.cells import cell_len

    from app.reports.content import printable

    yield printable(f"credence: {error.detail}")
    if error.code != "invalid_value" and (place := _place(error)):  # that detail begins with it
        yield printable(f"  in {place}")
    if error.text is not None and error.character:
        text, at = re.sub(r"[\t\r\n]", " ", error.text), error.character - 1
        before = "…" * (at > _CONTEXT) + printable(text[:at][-_CONTEXT:])
        after = printable(text[at:][:_CONTEXT]) + "…" * (len(text) - at > _CONTEXT)
        yield f"    {before}{after}"
        yield f"    {' ' * cell_len(before)}^"


def _place(error: InputError) -> str:
    match error.field:
        case ("models", int(position), *rest):
            return ", ".join([f"model {position + 1}", *_within(rest)])
        case ("model", *rest):
            return "".join(_within(rest))
    return ""


def _within(steps: list[str | int]) -> list[str]:
    return [] if steps in ([], ["formula"], ["likelihood"]) else [".".join(map(str, steps))]
