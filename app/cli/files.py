"""The file that is read, and the report that is written."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from core.errors import InputError, TooLargeError

STDIN = "-"
_BLOCK = 2**24


@contextmanager
def refusing(verb: str, name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError("file_error", f"Cannot {verb} '{name}': {error.strerror}.") from None


def read_content(name: str, most: int) -> bytes:
    if name == STDIN and os.isatty(0):
        raise InputError("no_data", "'-' reads standard input, but nothing is piped to it.")
    detail = (
        f"The file has more than {most:,} bytes, the limit. Use a part of it, or raise"
        " CREDENCE_MAX_EXPANDED_BYTES."
    )
    with (
        refusing("read", name),
        os.fdopen(os.dup(0), "rb") if name == STDIN else Path(name).open("rb") as file,
    ):
        blocks, size = [], os.fstat(file.fileno()).st_size  # which is 0 for a pipe
        while size <= most and (block := file.read(max(size, _BLOCK))):
            blocks.append(block)
            size = sum(map(len, blocks))
    if size > most:
        raise TooLargeError("dataset_too_large", detail)
    return b"".join(blocks)


class ReportFile:
    """Checked before the work begins, and then replaced whole or not at all."""

    def __init__(self, name: str, inputs: Sequence[str]) -> None:
        self._name, self._path = name, Path(name)
        if name in ("", STDIN) or name.endswith(os.sep):
            raise InputError("file_error", "--report needs a file's name, such as report.html.")
        with refusing("write the report to", name):
            if self._is_stream():
                return
            if self._path.exists():
                self._path.open("r+b").close()
                self._require_apart(inputs)
            self._path = Path(os.path.realpath(name))  # a link stays one
            TemporaryFile(dir=self._path.parent).close()

    def write(self, page: str) -> None:
        with refusing("write the report to", self._name):
            if self._is_stream():
                self._path.write_bytes(page.encode())
                return
            with TemporaryDirectory(prefix=".credence-", dir=self._path.parent) as folder:
                draft = Path(folder, "report")
                draft.write_bytes(page.encode())
                if self._path.exists():
                    shutil.copymode(self._path, draft)
                draft.replace(self._path)

    def _is_stream(self) -> bool:
        return self._path.is_char_device() or self._path.is_fifo()

    def _require_apart(self, inputs: Sequence[str]) -> None:
        own = self._path.stat()
        with suppress(OSError):  # if it is closed
            if os.path.samestat(own, os.fstat(1)):
                detail = (
                    f"Standard output goes to '{self._name}' too. Give the report another file."
                )
                raise InputError("file_error", detail)
        for name in inputs:
            with refusing("read", name):
                other = os.fstat(0) if name == STDIN else Path(name).stat()
            if os.path.samestat(own, other):
                detail = f"The report would replace '{self._name}', an input. Name another file."
                raise InputError("file_error", detail)


def write_out(content: str | bytes) -> None:
    """To standard output. What its encoding lacks is written as an escape."""
    if isinstance(content, str):
        content = content.encode(sys.stdout.encoding, "backslashreplace")
    try:
        sys.stdout.buffer.write(content)
        sys.stdout.buffer.flush()
    except OSError as error:
        # Or Python would try what is left again as it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            raise
        raise InputError("file_error", f"Cannot write the answer: {error.strerror}.") from None
