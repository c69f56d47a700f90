"""Takes the waves out of estimated depth, which a moving camera would show as bending.

Each surface is drawn toward its overall slope, things that nearly stand upright are stood upright, and the steps
between surfaces gather where the picture has an outline.
"""

import cv2
import numpy as np

from ....contract.arrays import Floats
from ...kernels import kernel
from ...media.pictures import resized

# Slopes are in nearness a long side. A floor has about 2.5.
_UPRIGHT, _LYING = 0.7, 1.6
_STEEPEST = 4.0
_REACHES = (0.12, 0.06, 0.03)  # in long sides, round by round
_EDGE_SLOPE, _EDGE_COLOUR = 1.5, 0.05


def stiffened(nearness: Floats, colours: Floats, ground: Floats) -> Floats:
    height, width = nearness.shape
    colours, long_side = resized(colours, width, height), max(height, width)
    down, across = (surface_slopes(each) * long_side for each in np.gradient(nearness))
    lying = np.maximum(((abs(down) - _UPRIGHT) / (_LYING - _UPRIGHT)).clip(0, 1), ground)
    slopes = across / long_side, down * lying / long_side
    contrasts = [np.linalg.norm(np.diff(colours, axis=axis), axis=2) / _EDGE_COLOUR for axis in (1, 0)]
    for index, reach in enumerate(_REACHES):
        guide = nearness if index else cv2.GaussianBlur(nearness, (0, 0), 1)
        for axis, slope, contrast in zip((1, 0), slopes, contrasts, strict=True):
            wanted = np.delete(slope, -1, axis)
            surprise = abs(np.diff(guide, axis=axis) - wanted) * long_side / _EDGE_SLOPE
            bonds = (reach * long_side) ** 2 / (1 + (surprise * (0.3 + contrast)) ** 2) ** 2
            rows = _relaxed(
                *(np.ascontiguousarray(each if axis else each.T, np.float32) for each in (nearness, wanted, bonds))
            )
            nearness = rows if axis else rows.T
    return np.ascontiguousarray(nearness)


def surface_slopes(steps: Floats) -> Floats:
    """From the steps between pixels along one axis: those of the surfaces, without the edges between them."""
    height, width = steps.shape
    coarse, most = (
        resized(steps, width * 64 // max(steps.shape) + 1, height * 64 // max(steps.shape) + 1),
        _STEEPEST / max(steps.shape),
    )
    return resized(cv2.medianBlur(coarse, 5).clip(-most, most), width, height)


@kernel
def _relaxed(values: Floats, steps: Floats, bonds: Floats) -> Floats:
    """Each row, as near its values as it can be while its bonds hold it to their steps: a tridiagonal system."""
    relaxed, count = np.empty_like(values), values.shape[1]
    shares, sums = np.empty(count), np.empty(count)
    for row in range(len(values)):
        before = pull = share = total = 0.0
        for i in range(count):
            after = float(bonds[row, i]) if i < count - 1 else 0.0
            push = after * steps[row, min(i, count - 2)]
            pivot = 1 + after + before * (1 - share)
            share, total = after / pivot, (values[row, i] + pull - push + before * total) / pivot
            shares[i], sums[i], before, pull = share, total, after, push
        for i in range(count - 1, -1, -1):
            total = sums[i] + shares[i] * total
            relaxed[row, i] = total
    return relaxed
