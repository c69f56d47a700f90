"""A route through a few posed pictures, and the camera move that is nearest to each step of it.

Poses are camera-to-world, with the subject at depth 1.
"""

from functools import cache
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ...contract.arrays import Floats
from ...presets.camera_moves import CameraMove
from ...presets.directors import Director, directors
from .casting import move_of

MOST_PICTURES = 8
_AMOUNTS = np.linspace(0.1, 4, 40)  # against a director's own


class Gap(NamedTuple):
    director: Director
    poses: Floats  # along its move, bent so as to end on the next picture


def shortest_route(poses: Floats) -> list[int]:
    """The pictures' order. It starts at whichever end was given first."""
    apart = np.array([_distance(np.linalg.inv(each) @ poses) for each in poses])
    routes = (route for route in permutations(range(len(poses))) if route[0] < route[-1])
    return list(min(routes, key=lambda route: sum(apart[step] for step in pairwise(route))))


def nearest_move(start: Floats, end: Floats, frames: int) -> Gap:
    wanted = np.linalg.inv(start) @ end
    tried, ends = _candidates()
    misses = np.linalg.inv(ends) @ wanted
    best = int(np.argmin(_distance(misses)))
    shares, bends = np.linspace(0, 1, frames)[:, None], np.tile(np.eye(4), (frames, 1, 1))
    bends[:, :3, :3] = Rotation.from_rotvec(shares * Rotation.from_matrix(misses[best, :3, :3]).as_rotvec()).as_matrix()
    bends[:, :3, 3] = shares * misses[best, :3, 3]
    return Gap(tried[best][0], start @ tried[best][1].poses(frames) @ bends)


def move_through(poses: Floats) -> CameraMove:
    """Its turns run on past half a circle."""
    steps = np.linalg.inv(poses[0]) @ poses
    turns = Rotation.from_matrix(steps[:, :3, :3]).as_rotvec(degrees=True)
    for index in range(1, len(turns)):
        axis = turns[index if turns[index].any() else index - 1]
        ways = turns[index] + 360 * np.arange(-2, 3)[:, None] * axis / max(np.linalg.norm(axis), 1e-30)
        turns[index] = ways[np.argmin(np.linalg.norm(ways - turns[index - 1], axis=1))]
    return CameraMove("the pictures' route", path=np.c_[steps[:, :3, 3], turns].tolist(), easing="linear")


@cache
def _candidates() -> tuple[list[tuple[Director, CameraMove]], Floats]:
    tried = [
        (each, move_of(each).scaled(amount)) for each in directors().values() if each.motion for amount in _AMOUNTS
    ]
    return tried, np.array([move.poses(2)[1] for _, move in tried])


def _distance(steps: Floats) -> Floats:
    return np.hypot(Rotation.from_matrix(steps[:, :3, :3]).magnitude(), np.linalg.norm(steps[:, :3, 3], axis=1))
