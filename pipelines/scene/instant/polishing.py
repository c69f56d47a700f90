"""Trains the splats' colours and opacities until the source camera sees the picture again.

Their shapes stay, so they are projected and sorted once, and each step runs only the trainer's drawing and its
backward pass.
"""

from collections.abc import Callable

import cv2
import numpy as np

from ....contract.arrays import Floats, Ints
from ....contract.splats import Splats
from ...kernels import kernel
from ...splats.blending import CLEAR, blend
from ...splats.blending_gradients import BY_COLOUR, BY_LOG_OPACITY, WEIGHT, footprint_gradients
from ...splats.projection import PEAK, RED
from ...splats.render import footprints_of
from ...splats.tiles import sort_into_tiles, tiles_over
from ...threads import on_all_cores
from .edges import cut_size, cuts, square
from .layer import Layer

_GAIN, _MOMENTUM = 3.0, 0.5
_SHARPENING = 0.7  # overlapping splats blur an error twice on its way back; this much of its blur is taken off
_OPACITY_GAIN = 20.0
# The most that a colour changes. Beside a cut, what makes up for the other side would become a fringe once they part.
_MOST_CHANGE, _NEAR_SIDE_CHANGE, _FAR_SIDE_CHANGE = 0.4, 0.2, 0.03
_LEAST_OPACITY = 0.3  # against a splat's first
_GOOD_ENOUGH, _PASSABLE = 10 ** (-44 / 10), 10 ** (-40 / 10)  # a picture that is not passable gets further rounds


def polish(splats: Splats, places: Ints, front: Layer, rounds: int, advance: Callable[[float], None]) -> float:
    """Changes the first splats, which lie at these flat `places` of `front`. Returns the PSNR that they reach."""
    count, (height, width) = len(places), front.present.shape
    footprints, grid = footprints_of(splats, front.lens), (tiles_over(height), tiles_over(width))
    tiles, speeds = sort_into_tiles(footprints, *grid), np.zeros((count, 4), np.float32)
    first, error = np.c_[splats.colours[:count], splats.opacities[:count], _freedom(front).ravel()[places]], 1.0
    wanted = cv2.split(front.colours)
    most = max(rounds, 3 * (rounds - 3))  # a draft gets no more
    for index in range(most + 1):
        advance(min(index / (rounds + 1), 1))
        blended = blend(footprints, tiles, *grid)
        missing = np.zeros_like(blended.planes)
        seen, inside = blended.planes[:, :height, :width], missing[:, :height, :width]
        for channel, colour in enumerate(wanted):
            np.subtract(colour if front.alpha is None else colour * (1 - seen[CLEAR]), seen[channel], inside[channel])
        error = float(np.vdot(missing[:3], missing[:3])) / (3 * np.count_nonzero(front.present))
        if index == most or error < (_GOOD_ENOUGH if index < rounds else _PASSABLE):
            break
        for plane in missing[:3]:
            cv2.scaleAdd(cv2.GaussianBlur(plane, (3, 3), 0), -_SHARPENING, plane, plane)
        rows, first_rows = footprint_gradients(footprints, tiles, blended, missing)
        on_all_cores(_step, rows, first_rows, first, _OPACITY_GAIN * (front.alpha is None), speeds, footprints)
        del rows, first_rows, blended, missing, seen, inside  # gigabytes at 4K
    drawn = tiles.spans[:count] > 0
    np.copyto(splats.colours[:count], footprints[:count, RED : RED + 3], where=drawn[:, None])
    np.exp2(footprints[:count, PEAK], out=splats.opacities[:count], where=drawn)
    return -10 * float(np.log10(max(error, 1e-10)))


def _freedom(front: Layer) -> Floats:
    near_side, far_side = cuts(front.nearness)
    freedom = np.full_like(front.nearness, _MOST_CHANGE)
    behind = cv2.dilate(front.nearness, square(2)) - front.nearness > cut_size(freedom.shape)
    freedom[behind & (cv2.dilate(far_side.view(np.uint8), square(1)) > 0)] = _FAR_SIDE_CHANGE
    freedom[near_side] = _NEAR_SIDE_CHANGE
    return freedom


@kernel
def _step(
    part: int,
    parts: int,
    rows: Floats,
    first_rows: Ints,
    first: Floats,
    opacity_gain: float,
    speeds: Floats,
    footprints: Floats,
) -> None:
    """Each splat moves by the mean error of its own pixels. `first` holds its colour, opacity and freedom."""
    for i in range(part * len(first) // parts, (part + 1) * len(first) // parts):
        weight, pull = 0.05, 0.0
        for row in range(first_rows[i], first_rows[i + 1]):
            weight, pull = weight + rows[row, WEIGHT], pull + rows[row, BY_LOG_OPACITY]
        for channel in range(3):
            error = 0.0
            for row in range(first_rows[i], first_rows[i + 1]):
                error += rows[row, BY_COLOUR + channel]
            speeds[i, channel] = _MOMENTUM * speeds[i, channel] + _GAIN * error / weight
            low, high = max(first[i, channel] - first[i, 4], 0), first[i, channel] + first[i, 4]
            footprints[i, RED + channel] = min(max(footprints[i, RED + channel] + speeds[i, channel], low), high)
        speeds[i, 3] = _MOMENTUM * speeds[i, 3] + min(max(opacity_gain * pull / weight, -0.2), 0.2)
        opacity = max(footprints[i, PEAK] + speeds[i, 3], np.log2(_LEAST_OPACITY * first[i, 3]))
        footprints[i, PEAK] = min(opacity, np.log2(0.99))
