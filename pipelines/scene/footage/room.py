"""The space that a camera may pass through, which must stay free of splats."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from ....contract.arrays import Floats
from ....contract.cameras import Camera
from ...splats.room import Room
from .capture import Posed

SWINGS = (0, 9, 18)  # degrees above its path that a camera may stray, about its subject
_RADIUS, _DEPTH = 0.3, 0.65  # of the distance to the nearest things that a view sees
_MOST_STOPS = 80
_STRAY_POINTS = 4


def room_around(views: Sequence[Posed], path: Sequence[Camera], solid: Floats) -> Room:
    """It gives way to the `solid` points: a camera may skim the ground, or run under a ceiling."""
    stops = path[:: len(path) // _MOST_STOPS + 1]
    closest = KDTree([_place(view.camera) for view in views]).query([_place(stop) for stop in stops])[1]
    subjects, nearest = 1 / np.array([np.percentile(view.landmarks[:, 2], (75, 97)) for view in views])[closest].T
    eyes = [swung(stop, depth, swing) for swing in SWINGS for stop, depth in zip(stops, subjects, strict=True)]
    clearances = KDTree(solid).query([eye.position for eye in eyes], _STRAY_POINTS)[0][:, -1]
    radii = np.minimum(_RADIUS * np.tile(nearest, len(SWINGS)), 0.8 * clearances)
    return Room(eyes, radii, np.r_[_DEPTH * nearest, radii[len(stops) :] * _DEPTH / _RADIUS])


def swung(camera: Camera, depth: float, degrees: float) -> Camera:
    """Raised about a point ahead of it."""
    swing = np.eye(4)
    swing[:3, :3] = Rotation.from_euler("x", degrees, degrees=True).as_matrix()
    swing[:3, 3] = (0, 0, depth) - swing[:3, 2] * depth
    return replace(camera, world_to_camera=swing @ camera.world_to_camera)


def _place(camera: Camera) -> Floats:
    return camera.camera_to_world[:3].ravel()
