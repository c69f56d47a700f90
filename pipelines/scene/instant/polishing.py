"""Corrects the splats' colours until the source camera sees the picture again."""

import os
from collections.abc import Callable

import numpy as np

from ....contract.arrays import Mask
from ....contract.splats import Splats
from ...splats.render import render
from .layer import Layer
from .surfels import halved

_GAIN, _MOMENTUM = float(os.environ.get("GAIN", 1.2)), float(os.environ.get("MOM", 0.4))
_MOST_CHANGE = 0.35  # a larger one would show as a speck from any other side


def polish(splats: Splats, front: Layer, cells: list[Mask], rounds: int, advance: Callable[[float], None]) -> float:
    """The first splats are the `cells` of `front`, and are changed in place. Returns the PSNR that they reach.

    Overlapping splats blur each other. Each round adds what is still missing at a cell to its splat.
    """
    places = [np.flatnonzero(chosen) for chosen in cells]
    colours = splats.colours[: sum(map(len, places))]
    low, high = np.maximum(colours - _MOST_CHANGE, 0), colours + _MOST_CHANGE
    step, error = np.zeros_like(colours), 1.0
    for index in range(rounds + 1):
        advance(index / (rounds + 1))
        seen = render(splats, front.lens)
        missing = front.colours - seen.colours
        if front.alpha is not None:
            missing = (front.colours * seen.alpha[..., None] - seen.colours) * front.present[..., None]
        error = float(np.vdot(missing, missing)) / (3 * np.count_nonzero(front.present))
        if os.environ.get("V"):
            print(index, -10 * np.log10(error))
        if index < rounds:
            by_level = []
            for chosen in places:
                by_level.append(np.take(missing.reshape(-1, 3), chosen, 0))
                missing = halved(missing)
            step = _MOMENTUM * step + _GAIN * np.concatenate(by_level)
            np.clip(colours + step, low, high, out=colours)
    return -10 * float(np.log10(max(error, 1e-10)))
