"""Works through splats in blocks that stay in the processor's cache, on every core."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from ....contract.columns import Columns

Packed = TypeVar("Packed")

BLOCK = 1 << 13  # splats; whole chunks of a compressed PLY
CORES = min(os.cpu_count() or 1, 8)  # more would only wait for memory


def by_block(work: Callable[[Columns], Packed], splats: Columns) -> Iterator[Packed]:
    """In order, and never far ahead of the caller."""
    with ThreadPoolExecutor(CORES) as pool:
        waiting: deque[Future[Packed]] = deque()
        for start in range(0, len(splats), BLOCK):
            waiting.append(pool.submit(work, splats[start : start + BLOCK]))
            if len(waiting) > 2 * CORES:
                yield waiting.popleft().result()
        yield from (each.result() for each in waiting)
