"""Finds the parts that moved as one, and carries each one's motion as far as it holds.

A bent fit can lie on the right surface in the wrong place. A patch that it did get right, moved rigidly, shows where
the rest of that bone belongs.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from ....contract.arrays import Floats, Ints
from ..deformation import Pulls, Stance
from ..matching import Samples
from ..rotations import nearest_rotations, turned
from .skins import Skin, SkinFinder

_PATCHES = 64
# Each round's share of the shape that a patch covers, and the gap that still counts.
_ROUNDS = ((0.024, 0.03), (0.024, 0.02), (0.024, 0.015), (0.05, 0.015), (0.05, 0.01), (0.1, 0.01), (0.1, 0.007))
_FURTHEST_SHARE = 0.25
_SNUG = 0.008  # a gap that small is a fit


class RigidParts:
    def __init__(self, samples: Samples, own: Skin, finder: SkinFinder, size: float) -> None:
        """`own` is the source's skin at its proxy; `finder` and `size` are the target's."""
        self._samples, self._own, self._finder, self._size = samples, own[samples.index], finder, size
        self._around = np.argsort(samples.distances[:_PATCHES], 1)
        blurs = [np.exp(-np.minimum((samples.distances / width) ** 2, 30)) for width in (0.04, 0.12)]
        self._blurs = [blur / blur.sum(0) for blur in blurs]

    def goals(self, stance: Stance) -> Pulls:
        rest, index = stance.scale * self._own.points, self._samples.index
        turns, shifts = self._from(stance, rest)
        for share, reach in _ROUNDS:
            turns, shifts = self._improved(rest, self._patches(share), turns, shifts, reach)
        patches, snug = self._patches(_FURTHEST_SHARE), np.zeros(self._around.shape, np.float32)
        np.put_along_axis(snug, patches, np.exp(-((self._looked_up(rest, patches, turns, shifts)[3] / _SNUG) ** 2)), 1)
        close, wide = (snug @ blur for blur in self._blurs)
        best = (close * wide).argmax(0), np.arange(len(index))
        weights = ((close[best] - 0.3) / 0.4).clip(0, 1) * snug[best] * self._samples.graph.shares
        return Pulls(index, turned(turns[best[0]], rest) + shifts[best[0]], weights)

    def _patches(self, share: float) -> Ints:
        return self._around[:, : max(round(share * self._around.shape[1]), 4)]

    def _from(self, stance: Stance, rest: Floats) -> tuple[Floats, Floats]:
        patches, index = self._patches(0.016), self._samples.index
        starts, ends = rest[patches], stance.points[index[patches]]
        covariance = (ends - ends.mean(1, keepdims=True)).transpose(0, 2, 1) @ starts
        turns = nearest_rotations(covariance + 1e-4 * self._size**2 * stance.rotations[index[patches[:, 0]]])
        return turns, ends.mean(1) - turned(turns, starts.mean(1))

    def _improved(
        self, rest: Floats, patches: Ints, turns: Floats, shifts: Floats, reach: float
    ) -> tuple[Floats, Floats]:
        """One step of robust point-to-plane ICP, for every patch."""
        points, normals, heights, gaps = self._looked_up(rest, patches, turns, shifts)
        centres = points.mean(1)
        jacobian = np.concatenate([np.cross((points - centres[:, None]) / self._size, normals), normals], 2)
        weighted = jacobian.transpose(0, 2, 1) / (1 + (gaps[:, None] / reach) ** 2) ** 2
        steps = np.linalg.solve(weighted @ jacobian + np.diag([1e-3] * 3 + [0.1] * 3), weighted @ heights[..., None])
        spins = Rotation.from_rotvec(steps[:, :3, 0]).as_matrix()
        return spins @ turns, turned(spins, shifts - centres) + centres + self._size * steps[:, 3:, 0]

    def _looked_up(self, rest: Floats, patches: Ints, turns: Floats, shifts: Floats) -> tuple[Floats, ...]:
        """The moved points; and the target's normal, its height over them, and the whole gap, in units of size."""
        own, across = self._own[patches.ravel()], turns.transpose(0, 2, 1)
        points, normals = rest[patches] @ across + shifts[:, None], self._own.normals[patches] @ across
        moved = Skin(points.reshape(-1, 3), normals.reshape(-1, 3), own.colours)
        gaps, index = self._finder.nearest(moved, 0.06 * self._size)
        found, gaps = self._finder.skin[index.reshape(patches.shape)], gaps.reshape(patches.shape) / self._size
        heights = ((found.points - points) * found.normals).sum(2) / self._size
        return points, found.normals, heights, np.hypot(gaps / 2, heights)
