"""The space that a camera may pass through, which must stay free of splats."""

from collections.abc import Sequence

import numpy as np

from ....contract.arrays import Floats
from ...splats.room import Room
from .capture import Posed

STRAY = 0.27  # of the subject's depth: a swing of 15 degrees
_RADIUS = 0.3  # of the distance to the nearest things that a view sees
_MOST_STOPS = 150


def room_around(views: Sequence[Posed], path: Floats) -> Room:
    """Around the (n, 4, 4) camera-to-world poses of a path, and as far above them as a camera may stray."""
    subject, nearest = 1 / np.median([np.percentile(view.landmarks[:, 2], (75, 97)) for view in views], 0)
    path, radius = path[:: len(path) // _MOST_STOPS + 1], _RADIUS * nearest
    heights = np.linspace(0, STRAY * subject, int(np.clip(2 * STRAY * subject / radius, 2, 8)))
    eyes = path[:, :3, 3] - heights[:, None, None] * path[:, :3, 1]
    return Room(eyes.reshape(-1, 3), radius)
