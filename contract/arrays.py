"""Names for array types. Shapes and units stand beside each field or argument."""

from typing import Any

from numpy.typing import NDArray

Floats = NDArray[Any]
Ints = NDArray[Any]
Mask = NDArray[Any]
Bytes = NDArray[Any]
