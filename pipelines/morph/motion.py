"""One smooth motion through every key, from either kind of in-between."""

from collections.abc import Sequence

import numpy as np

from ...contract.arrays import Floats
from ..media.meshes import face_normals
from .legs import Leg, Passage
from .meshes.proxy import MeshShape
from .neighbours import Neighbours

_STEP = 5e-3


def finished(legs: Sequence[Leg], passages: Sequence[Passage], loop: bool, keep_volume: float) -> list[Passage]:
    passages = [_keeping_volume(leg, each, keep_volume) for leg, each in zip(legs, passages, strict=True)]
    passages = _smooth_through_keys(legs, passages, loop)
    return [_holding_pins(leg, each) for leg, each in zip(legs, passages, strict=True)]


def _smooth_through_keys(legs: Sequence[Leg], passages: Sequence[Passage], loop: bool) -> list[Passage]:
    """Each passage bent so that it leaves a key at the velocity with which the one before arrives."""
    surplus = [[np.zeros_like(leg.start.points)] * 2 for leg in legs]  # of velocity, at each leg's two ends
    for after in range(0 if loop else 1, len(legs)):
        before = after - 1
        arriving = (passages[before](1) - passages[before](1 - _STEP)) / _STEP
        leaving = (passages[after](_STEP) - passages[after](0)) / _STEP
        surplus[before][1] = (arriving - _taken_over(leaving, legs[after], legs[before], 1)) / 2
        surplus[after][0] = (leaving - _taken_over(arriving, legs[before], legs[after], 0)) / 2

    def bent(passage: Passage, first: Floats, last: Floats) -> Passage:
        return lambda time: passage(time) - time * (1 - time) * ((1 - time) * first - time * last)

    return [bent(passage, *ends) for passage, ends in zip(passages, surplus, strict=True)]


def _taken_over(velocities: Floats, giver: Leg, taker: Leg, time: int) -> Floats:
    """One leg's velocities at the points of another, which meets it at its own `time`."""
    if giver.shape is taker.shape:
        return velocities
    given, taken = (giver.start, taker.end) if time else (giver.end, taker.start)
    return taker.shape.proxy.smoothed(velocities[Neighbours(given.points).of(taken.points)[1]], 10)


def _keeping_volume(leg: Leg, passage: Passage, keep_volume: float) -> Passage:
    """Swells or shrinks a mesh toward an even change of volume. A picture's body does so in depth, when posed."""
    if not isinstance(leg.shape, MeshShape) or keep_volume == 0 or len(leg.shape.faces) < 4:
        return passage
    faces, proxy = leg.shape.faces, leg.shape.proxy

    def volume_and_slope(points: Floats) -> tuple[float, Floats]:
        slope = np.zeros_like(points)
        np.add.at(slope, faces, face_normals(points, faces)[:, None] / 3)
        return float(np.sum(slope * (points - proxy.shares @ points))) / 3, slope

    (first, _), (last, _) = volume_and_slope(leg.start.points), volume_and_slope(leg.end.points)
    if first * last <= 0:
        return passage
    most = 0.01 * proxy.size * leg.placement.scale

    def kept(time: float) -> Floats:
        points = passage(time)
        volume, slope = volume_and_slope(points)
        outward = proxy.smoothed(slope, 4)
        outward /= np.linalg.norm(outward, axis=1).mean()
        wanted = ((1 - time) * np.cbrt(first) + time * np.cbrt(last)) ** 3
        return points + keep_volume * np.clip((wanted - volume) / np.sum(slope * outward), -most, most) * outward

    return kept


def _holding_pins(leg: Leg, passage: Passage) -> Passage:
    if len(leg.staying.index) == 0:
        return passage
    influence = leg.staying.influence(leg.shape.proxy)

    def held(time: float) -> Floats:
        points = passage(time)
        places = leg.staying.places(leg.stance(points, time))
        return points + influence @ (leg.staying.goals - places)

    return held
