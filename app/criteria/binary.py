"""Reads a request from NumPy's file formats. Nothing is unpickled or decompressed."""

from io import BytesIO
from math import prod
from zipfile import ZIP_STORED, ZipFile

import numpy as np
from numpy.lib import format as npy

from app.criteria.schemas import CriteriaRequest
from core.arrays import Array
from core.errors import InputError, suggest

_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


def from_npy(body: bytes) -> CriteriaRequest:
    return _request({"log_likelihood": body})


def from_npz(body: bytes) -> CriteriaRequest:
    """An archive with an array for each field of the JSON request."""
    try:
        with ZipFile(BytesIO(body)) as archive:
            members = {each.filename.removesuffix(".npy"): each for each in archive.infolist()}
            _check_names(list(members))
            if any(member.compress_type != ZIP_STORED for member in members.values()):
                raise InputError("malformed_array", "The archive is compressed. Use numpy.savez.")
            files = {name: archive.read(member) for name, member in members.items()}
    except (InputError, MemoryError):
        raise
    except Exception:  # `zipfile` has many ways to fail on a damaged file
        detail = "The body is not a whole .npz archive. Write it with numpy.savez."
        raise InputError("malformed_array", detail) from None
    return _request(files)


def _check_names(names: list[str]) -> None:
    known = CriteriaRequest.model_fields
    for name in (name[:100] for name in names if name not in known):
        cure = suggest(name, known) or f" Name the arrays: {', '.join(known)}."
        raise InputError("unknown_field", f"{name} is not a known field.{cure}", (name,))
    if "log_likelihood" not in names:
        raise InputError("missing_field", "log_likelihood is required.", ("log_likelihood",))


def _request(files: dict[str, bytes]) -> CriteriaRequest:
    """Arrays stand in for the lists, unvalidated: `core` checks their shapes and values."""
    return CriteriaRequest.model_construct(None, **{k: _array(k, v) for k, v in files.items()})


def _array(name: str, file: bytes) -> Array:
    """A view of the bytes. `numpy.load` would allocate whatever size the header claims."""

    def refusal(fault: str) -> InputError:
        return InputError("malformed_array", f"{name} {fault}", (name,))

    stream = BytesIO(file)
    try:
        shape, by_column, dtype = _HEADER_READERS[npy.read_magic(stream)](stream)
    except Exception:  # as has the parser of the header
        raise refusal("is not a .npy file. Write it with numpy.save.") from None
    if dtype.kind not in "fiu" or dtype.itemsize > 8:
        raise refusal(f"holds values of type {dtype.name}. Convert it with .astype(float).")
    if len(shape) > 3 or min(shape, default=0) < 1:
        detail = f"{name} has the shape {list(shape)}. It needs one to three axes, none empty."
        raise InputError("invalid_shape", detail, (name,))
    if (size := len(file) - stream.tell()) != prod(shape) * dtype.itemsize:
        raise refusal(
            f"has {size:,} bytes of values, which do not match its header. "
            "Send the whole file unchanged: with curl, use --data-binary."
        )
    values = np.frombuffer(file, dtype, offset=stream.tell())
    return values.reshape(shape, order="F" if by_column else "C")
