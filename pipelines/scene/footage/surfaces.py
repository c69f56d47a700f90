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
from ...media.pictures import fitted_size, resized
from ...splats.room import Room
from ...threads import side_by_side
from .batches import in_batches
from .capture import Posed, lifted, projection
from .prior import adapted, calibrations
from .stereo import appearance, choose_neighbours, sweep

FURTHEST = 30  # times the typical depth: where the sky is put
_AGREEING_PIXELS = 1.0  # of parallax between two views' depths for one point
_SAME_SURFACE, _CLEARLY_IN_FRONT = 0.05, 0.12  # shares of the nearness
_LEAST_DETAIL = 1.5  # grey levels
_PRIOR_DOUBT = 0.2  # a share of the nearness
_GUESSED = 0.3  # the vote of a pixel whose depth was not measured
_DOUBT, _BENEFIT = 0.5, 3  # votes against that any point withstands, and a measured one besides
_WITNESSES, _PUSH, _MOST_PUSHES = 16, 1.12, 12


@dataclass(frozen=True, eq=False)
class Surface:
    """Maps of one small size."""

    camera: Camera
    nearness: Floats  # above zero
    confidence: Floats  # 0..1


def measure_surfaces(
    views: Sequence[Posed], long_side: int, guesses: Sequence[Floats] | None, advance: Callable[[float], None]
) -> list[Surface]:
    """A pixel is trusted as far as the neighbours' maps agree with it. The others come from `guesses`, or around."""
    floor = float(np.median(np.concatenate([view.landmarks[:, 2] for view in views])) / FURTHEST)
    neighbours = [choose_neighbours(index, views) for index in range(len(views))]

    @lru_cache(32)
    def look(index: int) -> Bytes:
        camera = views[index].camera
        return appearance(views[index].pixels, fitted_size(camera.width, camera.height, long_side))

    def swept(index: int) -> Surface:
        nearness = sweep(views[index], look(index), [(views[at], look(at)) for at in neighbours[index]])
        return Surface(views[index].camera, np.maximum(nearness, floor), _texture(views[index].pixels, nearness.shape))

    raw = list(in_batches(swept, range(len(views)), advance))
    agreements = side_by_side(lambda at: _agreement(raw[at], [raw[i] for i in neighbours[at]], floor), range(len(raw)))
    priors = [None] * len(raw) if guesses is None else _priors(raw, agreements, guesses)
    return side_by_side(lambda at: _completed(raw[at], agreements[at], priors[at], floor), range(len(raw)))


def _texture(pixels: Bytes, shape: tuple[int, ...]) -> Floats:
    """1 where a pixel has detail of its own to match by, else 0."""
    grey = resized(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), shape[1], shape[0]).astype(np.float32)
    detail = cv2.medianBlur(abs(grey - cv2.blur(grey, (3, 3))), 5)
    return (detail > _LEAST_DETAIL).astype(np.float32)


def _agreement(surface: Surface, others: Sequence[Surface], floor: float) -> Floats:
    camera, nearness = surface.camera, surface.nearness
    points, agreeing = lifted(camera, nearness).reshape(-1, 3), np.zeros(nearness.size, np.float32)
    for other in others:
        own, theirs, _ = looked_up(points, other)
        parallax = (
            np.linalg.norm(other.camera.position - camera.position) * camera.fx * nearness.shape[1] / camera.width
        )
        agreeing += abs(own - theirs) < np.maximum(min(_AGREEING_PIXELS / parallax, 3 * floor), 0.02 * own)
    agreement = np.minimum(agreeing.reshape(nearness.shape) / min(max(len(others), 1), 2), 1)
    return np.minimum(agreement, cv2.medianBlur(agreement, 5))


def _priors(raw: Sequence[Surface], agreements: Sequence[Floats], guesses: Sequence[Floats]) -> list[Floats]:
    guesses = [resized(guess, *each.nearness.shape[::-1]) for guess, each in zip(guesses, raw, strict=True)]
    sure = [agreement > 0 for agreement in agreements]
    lines = calibrations([(guesses[at][sure[at]], raw[at].nearness[sure[at]]) for at in range(len(raw))])
    return [gain * guess + offset for guess, (gain, offset) in zip(guesses, lines, strict=True)]


def _completed(raw: Surface, agreement: Floats, prior: Floats | None, floor: float) -> Surface:
    """Plain areas take on the depth of whatever stands beside them, so there the prior has the last word."""
    if prior is None:
        filled = spread(raw.nearness, agreement > 0) if agreement.any() else raw.nearness
        return Surface(raw.camera, filled, agreement * (0.5 + 0.5 * raw.confidence))
    prior = adapted(np.maximum(prior, floor), raw.nearness, agreement * raw.confidence)
    confidence = agreement * np.maximum(raw.confidence, abs(raw.nearness - prior) < _PRIOR_DOUBT * prior)
    return Surface(raw.camera, np.where(confidence > 0, raw.nearness, prior), confidence)


def cleared(surfaces: Sequence[Surface], room: Room) -> list[Surface]:
    """With each pixel pushed back until it is out of the cameras' way, and other views no longer see through it."""

    def pushed(index: int) -> Surface:
        camera, nearness, confidence = vars(surfaces[index]).values()
        points, witnesses = lifted(camera, nearness).reshape(-1, 3), [*surfaces[index:], *surfaces[:index]]
        moves = pushed_back(points, camera.position, witnesses, room, confidence.ravel())[1].reshape(nearness.shape)
        return Surface(camera, nearness / moves, confidence * (moves == 1))

    return side_by_side(pushed, range(len(surfaces)))


def pushed_back(
    points: Floats, eye: Floats, surfaces: Sequence[Surface], room: Room, confidence: Floats | None = None
) -> tuple[Floats, Floats]:
    """The points moved away from `eye` into space that is not known to be empty, and by what factor each was."""
    witnesses, offsets = surfaces[:: len(surfaces) // _WITNESSES + 1], points - eye.astype(np.float32)
    left, moves, points = np.arange(len(points)), np.ones(len(points), np.float32), points.copy()
    for push in range(_MOST_PUSHES):
        support, against = votes(points[left], witnesses)
        benefit = 0 if push or confidence is None else confidence * (_BENEFIT + support)
        left = left[(against > _DOUBT + benefit) | room.holds(points[left])]
        if not len(left):
            break
        moves[left] *= _PUSH
        points[left] = eye + offsets[left] * moves[left, None]
    return points, moves


def votes(points: Floats, surfaces: Sequence[Surface]) -> tuple[Floats, Floats]:
    """For each point, how many views have a surface there, and how many are sure that they see through it."""
    support, against = np.zeros((2, len(points)), np.float32)
    for surface in surfaces:
        own, theirs, confidence = looked_up(points, surface)
        typical = surface.nearness[::4, ::4].mean()
        support += abs(own - theirs) < _SAME_SURFACE * (own + typical)
        against += np.maximum(confidence, _GUESSED) * (own - theirs > _CLEARLY_IN_FRONT * (own + 0.3 * typical))
    return support, against


def looked_up(points: Floats, surface: Surface) -> Floats:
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
