"""Keeps the picture's straight lines straight from every side, and so its walls flat.

A line stays straight exactly when nearness runs linearly along it.
"""

import cv2
import numpy as np

from ....contract.arrays import Floats

_SHORTEST = 0.035  # in long sides
_SAMPLES = 48  # along each line
_SIDES = (-3.0, -1.5, 0.0, 1.5, 3.0)  # pixels of the estimate: at an outline, each side has a depth of its own
_MOST_BEND = 0.15  # of nearness; a line that strays further runs over two things
_REACH = 0.03  # in long sides: how far a line's correction carries over its surface
_SAME_SURFACE = 0.2
_ROUNDS = 4


def straightened(nearness: Floats, colours: Floats) -> Floats:
    rows, columns, lengths = _along_lines(colours, nearness.shape)
    for _ in range(_ROUNDS if len(rows) else 0):
        change, trust = _to_straight(cv2.remap(nearness, columns, rows, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE))
        weights = trust * lengths[:, None] ** 2 / (_SAMPLES * _SHORTEST * max(nearness.shape))  # long lines count most
        places = np.ravel_multi_index((np.rint(rows).astype(int), np.rint(columns).astype(int)), nearness.shape, "clip")
        sums = [np.bincount(places.ravel(), each.ravel(), nearness.size) for each in (change * weights, weights)]
        nearness = nearness + _carried(np.stack(sums, 1, dtype=np.float32).reshape(*nearness.shape, 2), nearness)
    return nearness


def _along_lines(colours: Floats, shape: tuple[int, ...]) -> tuple[Floats, Floats, Floats]:
    """Rows and columns (lines, samples) in a map of this shape, and each line's length there."""
    grey = cv2.convertScaleAbs(cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), alpha=255)
    found = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD, 0.6).detect(grey)[0]
    ends = (np.reshape([] if found is None else found, (-1, 2, 2)) + 0.5) * (shape[1] / grey.shape[1]) - 0.5
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    ends, lengths = (each[lengths > _SHORTEST * max(shape)] for each in (ends, lengths))
    aside = (ends[:, 1] - ends[:, 0])[:, None, ::-1] * (1, -1) / lengths[:, None, None]
    along = np.linspace(ends[:, 0], ends[:, 1], _SAMPLES, axis=1)
    points = np.concatenate([along + side * aside for side in _SIDES], dtype=np.float32)
    return points[..., 1].copy(), points[..., 0].copy(), np.tile(lengths, len(_SIDES))


def _to_straight(values: Floats) -> tuple[Floats, Floats]:
    """For each row, what would make it linear, and how far each sample can be trusted to belong to it."""
    trust, change, places = np.ones_like(values), values, np.linspace(-1, 1, _SAMPLES, dtype=np.float32)
    for _ in range(3):
        shares = trust / trust.sum(1, keepdims=True)
        offsets = places - (shares * places).sum(1, keepdims=True)
        slopes = (shares * offsets * values).sum(1) / ((shares * offsets**2).sum(1) + 1e-6)
        change = (shares * values).sum(1, keepdims=True) + slopes[:, None] * offsets - values
        trust = 1 / (1 + (change / _MOST_BEND) ** 4)
    return change, trust


def _carried(sums: Floats, nearness: Floats) -> Floats:
    """From weighted changes and their weights: a change for each pixel, by the lines near it at a like depth."""
    height, width = nearness.shape
    small, wide = (width // 4 + 1, height // 4 + 1), np.zeros_like(sums)
    for level in np.arange(nearness.min(), nearness.max() + _SAME_SURFACE, _SAME_SURFACE, dtype=np.float32):
        share = cv2.merge([np.maximum(1 - abs(nearness - level) / _SAME_SURFACE, 0)] * 2)
        near = cv2.resize(sums * share, small, interpolation=cv2.INTER_AREA)
        wide += share * cv2.resize(cv2.GaussianBlur(near, (0, 0), _REACH * max(small)), (width, height))
    mixed = cv2.GaussianBlur(sums, (0, 0), 1.5) + wide
    return mixed[..., 0] / (mixed[..., 1] + 0.03)
