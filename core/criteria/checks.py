"""Turns a user's nested lists or arrays into log-likelihoods, or says where they are wrong."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from core.arrays import Array
from core.errors import InputError, Path

LARGEST_VALUE = 1e100
LARGEST_WEIGHT = 1e15


def draws(name: str, values: ArrayLike, rows: int | None = None) -> Array:
    """Chains × draws × rows."""
    array = _array(name, values)
    if array.ndim not in (2, 3) or array.size == 0 or array.shape[-2] < 2:
        raise InputError(
            "invalid_shape",
            f"{name} has the shape {list(array.shape)}. It must be [draw][row] or "
            "[chain][draw][row], with at least two draws and one row.",
            (name,),
        )
    _check_rows(name, array, rows)
    return array.reshape(-1, *array.shape[-2:])


def per_row(name: str, values: ArrayLike, rows: int) -> Array:
    array = _array(name, values)
    if array.ndim != 1:
        detail = f"{name} has the shape {list(array.shape)}. It must be one number for each row."
        raise InputError("invalid_shape", detail, (name,))
    _check_rows(name, array, rows)
    return array.astype(float)


def frequencies(values: ArrayLike, rows: int) -> Array:
    weights = per_row("weights", values, rows)
    usable = (weights >= 1) & (weights <= LARGEST_WEIGHT) & (weights == weights.round())
    if not usable.all():
        cure = (
            f"Weights are frequencies: whole numbers from 1 to {LARGEST_WEIGHT:g}. "
            "Leave out a row that never occurred."
        )
        raise _first_unusable("weights", weights, usable, cure)
    return weights


def _array(name: str, values: ArrayLike) -> Array:
    try:
        # An array keeps its type: converting a large one would double the memory.
        array = values if isinstance(values, np.ndarray) else np.array(values, dtype=float)
    except ValueError:
        raise _ragged(name, values) from None
    if array.ndim and array.size and not float(array.max()) <= LARGEST_VALUE:
        cure = f"It must be a number below {LARGEST_VALUE:g}: check the code that computed it."
        raise _first_unusable(name, array, array <= np.float64(LARGEST_VALUE), cure)
    return array


def _check_rows(name: str, array: Array, rows: int | None) -> None:
    if rows is not None and array.shape[-1] != rows:
        detail = (
            f"{name} covers {array.shape[-1]:,} rows, but log_likelihood covers {rows:,}. "
            "Send the same rows, in the same order."
        )
        raise InputError("invalid_shape", detail, (name,))


def _first_unusable(name: str, array: Array, usable: Array, cure: str) -> InputError:
    index = tuple(map(int, np.unravel_index(usable.argmin(), usable.shape)))
    detail = f"{_spelt(name, index)} is {array[index]:g}. {cure}"
    return InputError("invalid_value", detail, (name, *index), row=index[-1] + 1)


def _ragged(name: str, values: Any) -> InputError:
    level: list[tuple[Path, Any]] = [((), values)]
    while level and all(isinstance(each, list) for _, each in level):
        first, expected = level[0]
        for index, each in level:
            if len(each) != len(expected):
                detail = (
                    f"{_spelt(name, index)} has {len(each):,} entries, but {_spelt(name, first)} "
                    f"has {len(expected):,}. Every chain needs the same number of draws, and "
                    "every draw a value for each row."
                )
                return InputError("invalid_shape", detail, (name, *index))
        level = [((*index, i), inner) for index, each in level for i, inner in enumerate(each)]
    return InputError("invalid_shape", f"{name} must be a rectangular array of numbers.", (name,))


def _spelt(name: str, index: Path) -> str:
    return name + "".join(f"[{step}]" for step in index)
