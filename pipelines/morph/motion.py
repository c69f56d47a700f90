"""One smooth motion through every key."""

from collections.abc import Callable, Sequence

import numpy as np

from ...contract.arrays import Floats

Passage = Callable[[float], Floats]  # the proxy's points on the way from one key (at 0) to the next (at 1)
_STEP = 1e-2


def smoothed(passages: Sequence[Passage], loop: bool) -> list[Passage]:
    """Each passage bent so that it leaves a key at the velocity with which the one before arrives."""
    if len(passages) == 1:
        return list(passages)
    leaving = [(passage(_STEP) - passage(0)) / _STEP for passage in passages]
    arriving = [(passage(1) - passage(1 - _STEP)) / _STEP for passage in passages]
    jumps = [(leaving[key % len(passages)] - arriving[key - 1]) / 2 for key in range(len(passages) + 1)]
    if not loop:
        jumps[0] = jumps[-1] = np.zeros_like(jumps[0])

    def bent(passage: Passage, first: Floats, last: Floats) -> Passage:
        return lambda time: passage(time) - time * (1 - time) * ((1 - time) * first + time * last)

    return [bent(passage, *jumps[key : key + 2]) for key, passage in enumerate(passages)]
