"""Draws a proxy onto a mesh: closest points both ways, by position, normal and colour."""

from dataclasses import dataclass

import numpy as np

from ....contract.arrays import Floats, Ints
from ..deformation import Pulls
from ..matching import trust
from ..neighbours import Neighbours
from ..rotations import turned, unit
from ..target import Stage, Target
from .proxy import MeshShape


@dataclass(frozen=True, eq=False)
class _Pairs:
    own: Ints  # proxy points
    other: Ints  # the target's dense points
    weights: Floats
    gaps: Floats  # counting normals and colours too


class MeshTarget(Target):
    searching = (
        Stage(0.01, 0.3, 1, 0, 1),
        Stage(0.01 / 3, 0.15, 1, 0, 2),
        Stage(0.001, 0.08, 1, 0.3),
        Stage(0.001 / 2, 0.05, 0.5, 1),
        Stage(0.001 / 4, 0.03, 0.2, 1),
    )
    settling = (Stage(2e-4, 0.03, 0.05, 1, 4), Stage(2e-4 / 2, 0.02, 0, 1, 5), Stage(2e-4 / 4, 0.012, 0, 1, 6))
    polishing = (Stage(1e-4, 0.012, 0, 1, 4),)

    def __init__(self, source: MeshShape, target: MeshShape) -> None:
        self._source, self._skin, self._size = source, target.dense, target.proxy.size
        own, other = source.dense.colours, target.dense.colours
        # Colours help only if both keys have the same ones.
        strange = np.mean([Neighbours(a[:1000]).of(b[:1000])[0].mean() for a, b in ((own, other), (other, own))])
        self._colour_weight = 2 * float(np.exp(-((strange / 0.05) ** 2)))
        self._trees: dict[float, tuple[Floats, Neighbours]] = {}

    def pulls(self, points: Floats, rotations: Floats, stage: Stage) -> list[Pulls]:
        normals, skin, reach = unit(turned(rotations, self._source.normals)), self._skin, stage.reach * self._size
        pulls = []
        for pairs in self._pairs(points, normals, stage.reach):
            weights = stage.surface * pairs.weights * trust(pairs.gaps[:, None], reach * 1) ** 2
            across = unit(normals[pairs.own] + skin.normals[pairs.other])
            pulls.append(Pulls(pairs.own, skin.points[pairs.other], weights, across, 0.05))
        return pulls

    def misfit(self, points: Floats, rotations: Floats) -> float:
        both = self._pairs(points, unit(turned(rotations, self._source.normals)), 0.03)
        return float(sum(pairs.weights @ (1 - trust(pairs.gaps[:, None], 0.03 * self._size)) for pairs in both)) / 2

    def _pairs(self, points: Floats, normals: Floats, reach: float) -> tuple[_Pairs, _Pairs]:
        skin, few = self._skin, len(points) // (3 if reach > 0.025 else 1)  # a wide search needs few points
        if reach not in self._trees:
            count = min(len(skin.points), 5 * few)
            other = self._described(skin.points, skin.normals, skin.colours, reach)[:count]
            self._trees[reach] = other, Neighbours(other)
        other, tree = self._trees[reach]
        own = self._described(points, normals, self._source.own.colours, reach)
        gaps, index = tree.of(own[:few], slack=0.5)
        weights = self._source.proxy.shares[:few] * np.where(self._source.own.seen[:few], 1, 1)
        forward = _Pairs(np.arange(few), index, weights / weights.sum(), gaps)
        gaps, index = Neighbours(own).of(other[:few], slack=0.5)
        return forward, _Pairs(index, np.arange(len(index)), np.full(len(index), 1 / len(index)), gaps)

    def _described(self, points: Floats, normals: Floats, colours: Floats, reach: float) -> Floats:
        lever = reach * self._size
        return np.c_[points, 1 * lever * normals, self._colour_weight * lever * colours]
