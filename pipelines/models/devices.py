"""Where the small networks run."""

from functools import cache

import torch

from .plans import GIGABYTE, this_machine

PROCESSOR = torch.device("cpu")
_LEAST_FREE = 1.5 * GIGABYTE


@cache
def best_device() -> torch.device:
    """An NVIDIA card that torch can use and that has room, or Apple's GPU, or else the processor."""
    if this_machine().card > _LEAST_FREE:
        return torch.device("cuda")
    return torch.device("mps") if torch.backends.mps.is_available() else PROCESSOR
