"""What `lanes` is on a GPU: a warp's 32 threads are the lanes, and each holds one plain number.

A shared array's index goes through `unsigned`, or the compiler would test it for Python's negative indices.
"""

from typing import Any

import numpy as np

cuda: Any = None  # `porting` puts the compiler's module, or the simulator's, in its place
WARP = 32
EVERY_LANE = 0xFFFFFFFF

# Casts. Numba widens every sum of whole numbers to 64 bits, which on a GPU takes two registers and two instructions.
real: Any = np.float32
whole: Any = np.int32
mask: Any = np.uint32
long: Any = np.int64
unsigned: Any = np.uint64


def lane() -> int:
    return cuda.threadIdx.x & (WARP - 1)


def filled(value: float) -> float:
    return value


def load(array: Any, offset: int) -> float:
    return array[offset + lane()]


def store(array: Any, offset: int, value: float) -> None:
    array[offset + lane()] = value


def gather(array: Any, offset: int, stride: int) -> float:
    return array[offset + lane() * stride]


def where(passes: bool, value: float) -> float:
    return value if passes else 0.0


def add_at(array: Any, index: int, value: Any) -> Any:
    """Atomically. Returns what was there."""
    return cuda.atomic.add(cuda.carray(array, 1 << 40), unsigned(index), value)


def _traded(even: float, odd: float, bit: int) -> float:
    own, other = (odd, even) if lane() & bit else (even, odd)
    return own + cuda.shfl_xor_sync(EVERY_LANE, other, bit)


def summed_in_fours(a: float, b: float, c: float, d: float) -> float:
    """Of each four lanes, the first gets their sum of `a`, the second that of `b` and so on, in three shuffles."""
    return _traded(_traded(a, b, 1), _traded(c, d, 1), 2)


def add_sums(array: Any, index: int, a: float, b: float, c: float, d: float) -> None:
    """Adds the whole warp's four sums to four elements."""
    total = summed_in_fours(a, b, c, d)
    for step in range(3):
        total += cuda.shfl_xor_sync(EVERY_LANE, total, 4 << step)
    if lane() < 4 and total != 0.0:
        add_at(array, index + lane(), total)
