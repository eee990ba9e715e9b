"""Arrow columns as `core.table.Table` takes them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from core.arrays import LARGEST_EXACT


class Cells:
    """Passes for an array, and is loaded when first looked into."""

    def __init__(self, rows: int, load: Callable[[], pa.ChunkedArray]) -> None:
        self._rows, self._load = rows, load
        self._loaded: np.ndarray | None = None

    @property
    def _array(self) -> np.ndarray:
        if (loaded := self._loaded) is None:  # a `cached_property` would make threads take turns
            self._loaded = loaded = self._read()
        return loaded

    def release(self) -> None:
        """Lets go of what was loaded, until it is next looked into."""
        self._loaded = None

    def _read(self) -> np.ndarray:
        column = self._load()
        if pa.types.is_string(column.type):  # each label becomes one string, not one for each row
            labels = column.unique()
            return labels.to_numpy(zero_copy_only=False)[pc.index_in(column, labels).to_numpy()]
        array = column.to_numpy()
        # Nulls turn integers into floats, which would merge long ids.
        if (
            pa.types.is_integer(column.type)
            and column.null_count
            and (abs(array) >= LARGEST_EXACT).any()
        ):
            return np.array(column.to_pylist(), object)
        return array

    @property
    def dtype(self) -> np.dtype:
        return self._array.dtype

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._array, dtype, copy=copy)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._array.tolist())

    def __len__(self) -> int:
        return self._rows


def cells_of(table: pa.Table) -> dict[str, Cells]:
    return {name: Cells(len(table), partial(table.column, name)) for name in table.column_names}
