"""Nearest points, in any number of dimensions."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from ...contract.arrays import Floats, Ints


class Neighbours:
    def __init__(self, points: Floats) -> None:
        self._tree: Any = KDTree(points, balanced_tree=False)

    def of(self, points: Floats, count: int = 1, slack: float = 0, within: float = np.inf) -> tuple[Floats, Ints]:
        """Gaps and indices. One found with `slack` is at most that share further off than the nearest."""
        return self._tree.query(points, count, eps=slack, distance_upper_bound=within)
