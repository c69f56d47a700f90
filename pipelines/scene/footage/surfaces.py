"""Depth maps with a confidence for each pixel, and what they say about any point in space."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from ....contract.arrays import Bytes, Floats
from ....contract.cameras import Camera
from ...kernels import kernel
from ...media.filling import spread
from ...media.pictures import fitted_size
from ...threads import THREADS, side_by_side
from .capture import Posed, lifted, projection
from .stereo import appearance, choose_neighbours, sweep

FURTHEST = 30  # times the typical depth: where the sky is put
_AGREEING_PIXELS = 1.0  # of parallax between two views' depths for one point
_SAME_SURFACE, _CLEARLY_IN_FRONT = 0.05, 0.12  # shares of the nearness


@dataclass(frozen=True, eq=False)
class Surface:
    """Maps of one small size."""

    camera: Camera
    nearness: Floats  # above zero
    confidence: Floats  # 0..1


def measure_surfaces(views: Sequence[Posed], long_side: int, advance: Callable[[float], None]) -> list[Surface]:
    """A pixel is trusted as far as the neighbours' own maps agree with it. The others are filled from those."""
    floor = np.median(np.concatenate([view.landmarks[:, 2] for view in views])) / FURTHEST
    neighbours = [choose_neighbours(index, views) for index in range(len(views))]

    @lru_cache(32)
    def look(index: int) -> Bytes:
        return appearance(
            views[index].pixels, fitted_size(views[index].camera.width, views[index].camera.height, long_side)
        )

    def swept(index: int) -> Floats:
        return np.maximum(
            sweep(views[index], look(index), [(views[at], look(at)) for at in neighbours[index]]), np.float32(floor)
        )

    maps: list[Floats] = []
    for first in range(0, len(views), 2 * THREADS):
        advance(first / len(views))
        maps += side_by_side(swept, range(first, min(first + 2 * THREADS, len(views))))

    def checked(index: int) -> Surface:
        camera, nearness = views[index].camera, maps[index]
        points, agreeing = lifted(camera, nearness).reshape(-1, 3), np.zeros(nearness.size, np.float32)
        for other in neighbours[index]:
            own, theirs, _ = _looked_up(points, Surface(views[other].camera, maps[other], maps[other]))
            parallax = (
                np.linalg.norm(views[other].camera.position - camera.position)
                * camera.fx
                * nearness.shape[1]
                / camera.width
            )
            agreeing += abs(own - theirs) < np.maximum(min(_AGREEING_PIXELS / parallax, 3 * floor), 0.02 * own)
        confidence = np.minimum(agreeing.reshape(nearness.shape) / np.clip(len(neighbours[index]), 1, 2), 1).astype(
            np.float32
        )
        confidence = np.minimum(confidence, cv2.medianBlur(confidence, 5))
        return Surface(camera, spread(nearness, confidence > 0) if confidence.any() else nearness, confidence)

    return side_by_side(checked, range(len(views)))


def votes(points: Floats, surfaces: Sequence[Surface]) -> tuple[Floats, Floats]:
    """For each point, how many views have a surface there, and how many are sure that they see through it."""

    def count(part: int) -> Floats:
        tally = np.zeros((2, len(points)), np.float32)
        for surface in surfaces[part::THREADS]:
            own, theirs, confidence = _looked_up(points, surface)
            tally[0] += abs(own - theirs) < _SAME_SURFACE * (own + surface.nearness.mean())
            tally[1] += confidence * (own - theirs > _CLEARLY_IN_FRONT * (own + 0.3 * surface.nearness.mean()))
        return tally

    support, against = np.sum(side_by_side(count, range(THREADS)), 0)
    return support, against


def _looked_up(points: Floats, surface: Surface) -> Floats:
    """(3, n): each point's nearness, and the maps' nearness and confidence where it falls; NaN, NaN, 0 outside."""
    found = np.empty((3, len(points)), np.float32)
    matrix = projection(surface.camera.resized(surface.nearness.shape[1], surface.nearness.shape[0]))
    _look_up(np.ascontiguousarray(points, np.float32), matrix, surface.nearness, surface.confidence, found)
    return found


@kernel
def _look_up(points: Floats, matrix: Floats, nearness: Floats, confidence: Floats, found: Floats) -> None:
    for point in range(len(points)):
        x, y, z = points[point, 0], points[point, 1], points[point, 2]
        near = 1 / (matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2] * z + matrix[2, 3])
        column = (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2] * z + matrix[0, 3]) * near + 0.5
        row = (matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2] * z + matrix[1, 3]) * near + 0.5
        if near > 0 and 0 <= column < nearness.shape[1] and 0 <= row < nearness.shape[0]:
            found[0, point], found[1, point] = near, nearness[int(row), int(column)]
            found[2, point] = confidence[int(row), int(column)]
        else:
            found[0, point], found[1, point], found[2, point] = np.nan, np.nan, 0
