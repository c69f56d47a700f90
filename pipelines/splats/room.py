"""Where splats will be seen from, and what that allows them."""

import numpy as np
from scipy.spatial import KDTree

from ...contract.arrays import Floats, Mask

_WIDEST = 0.14  # of a splat's distance from the nearest eye; a wider one fogs the view of a camera that passes it


class Room:
    def __init__(self, eyes: Floats, radius: float = 0.0) -> None:
        """No splat may lie within `radius` of any of the (n, 3) eyes."""
        self.radius, self._tree = radius, KDTree(eyes, 32)

    def holds(self, points: Floats) -> Mask:
        return np.isfinite(self._tree.query(points, eps=0.1, distance_upper_bound=self.radius)[0])

    def widest(self, centres: Floats) -> Floats:
        """The greatest scale of a splat at each place."""
        return _WIDEST * self._tree.query(centres, eps=0.3)[0] + 1e-9
