"""Compressed files are unpacked, within the limit."""

import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile, ZipFile

from app.datasets.reading.options import ReadLimits
from core.errors import InputError

ZIP = b"PK\x03\x04"
PIECE = 2**22  # bytes unpacked at a time
_DAMAGE = (BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, OverflowError)


@contextmanager
def refusing_damage(kind: str, *errors: type[BaseException]) -> Iterator[None]:
    damage: tuple[type[BaseException], ...] = (*_DAMAGE, ValueError, *errors)
    try:
        yield
    except (InputError, MemoryError):
        raise
    except damage as error:
        detail = (
            f"The file looks like {kind}, but is damaged, cut short or locked with a password"
            f" ({str(error)[:200]!a}). Save it again."
        )
        raise InputError("unreadable_file", detail) from None


def workbook_format(archive: ZipFile) -> str | None:
    names = archive.namelist()
    return "xlsx" if "xl/workbook.xml" in names else "ods" if "content.xml" in names else None


def unpack(content: bytes, limits: ReadLimits) -> bytes:
    """The file inside a gzip or a zip. A workbook, or any other file, comes back as it is."""
    if content.startswith(b"\x1f\x8b"):
        with refusing_damage("gzip"):
            # Gzip does not state its size reliably, so it is measured before it is kept.
            with gzip.open(io.BytesIO(content)) as stream:
                while stream.read(PIECE):
                    limits.require_expanded(stream.tell())
            return gzip.open(io.BytesIO(content)).read()
    if not content.startswith(ZIP):
        return content
    with refusing_damage("a zip archive or a workbook"), ZipFile(io.BytesIO(content)) as archive:
        if workbook_format(archive):
            return content
        files = [
            file
            for file in archive.infolist()
            if not file.filename.endswith(("/", ".DS_Store"))
            and not file.filename.startswith("__MACOSX/")
        ]
        if len(files) != 1:
            detail = f"The archive holds {len(files)} files. Send one, as CSV, xlsx or Parquet."
            raise InputError("unreadable_file", detail)
        limits.require_expanded(files[0].file_size)
        with archive.open(files[0]) as member:
            return member.read(files[0].file_size + 1)
