"""How Numba compiles this project's loops: cached on disk, without the GIL, and with numpy's division rules."""

from collections.abc import Callable
from typing import Any

import numba

# Everything in fastmath but the promise that no value is NaN or infinite: bad values must stay detectable.
_FAST = {"nsz", "arcp", "contract", "afn", "reassoc"}
_Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

kernel: _Decorator = numba.njit(cache=True, nogil=True, fastmath=_FAST, error_model="numpy")
inlined: _Decorator = numba.njit(nogil=True, fastmath=_FAST, error_model="numpy", forceinline=True)
