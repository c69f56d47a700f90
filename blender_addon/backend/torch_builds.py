"""Which build of torch suits this computer."""

import shutil
import subprocess
import sys
from dataclasses import dataclass

from .children import HIDDEN

_OLDEST_CARD = {13: 7.5, 12: 5.0}  # the compute capability that each CUDA version's torch has kernels for
_OLDEST_DRIVER = {13: 580, 12: 528}


@dataclass(frozen=True)
class TorchBuild:
    index: str = ""  # uv's name for one of PyTorch's own; none for the index that all else comes from
    extras: tuple[str, ...] = ()  # of Splatween, that go with it


def has_nvidia_driver() -> bool:
    return shutil.which("nvidia-smi") is not None


def torch_builds() -> list[TorchBuild]:
    return builds_for(sys.platform, _cards() if has_nvidia_driver() else "")


def builds_for(system: str, cards: str) -> list[TorchBuild]:
    """The best first. `cards` has a line for each, with its compute capability and its driver's version."""
    if system == "darwin":
        return [TorchBuild()]
    cuda = max(map(_cuda_version, cards.splitlines()), default=0)
    extras = ("cuda",) if cuda == 13 else ()
    best = TorchBuild({13: "cu130", 12: "cu126", 0: "cpu"}[cuda], extras)
    return [best, TorchBuild("", extras if system == "linux" else ())]  # PyPI's has CUDA 13 on Linux, and else none


def _cuda_version(card: str) -> int:
    try:
        capability, driver = card.split(",")
        age = float(capability), int(driver.partition(".")[0])
    except ValueError:
        return 0
    return next((each for each in (13, 12) if age[0] >= _OLDEST_CARD[each] and age[1] >= _OLDEST_DRIVER[each]), 0)


def _cards() -> str:
    question = ["nvidia-smi", "--query-gpu=compute_cap,driver_version", "--format=csv,noheader"]
    try:
        return subprocess.run(
            question, input="", capture_output=True, text=True, timeout=30, creationflags=HIDDEN
        ).stdout
    except (OSError, subprocess.TimeoutExpired):
        return ""
