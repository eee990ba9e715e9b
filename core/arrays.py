"""Names for the array types that pass between modules."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]

LARGEST_EXACT = 2.0**53  # from here on, floats merge neighbouring whole numbers, such as long ids
