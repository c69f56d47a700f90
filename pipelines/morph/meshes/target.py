"""Draws a proxy onto a mesh: closest points both ways, by position, normal and colour."""

from dataclasses import dataclass, replace

import numpy as np

from ....contract.arrays import Floats, Ints
from ..deformation import Pulls, Stance, trust
from ..matching import Samples
from ..neighbours import Neighbours
from ..rotations import turned, unit
from ..target import Stage, Target
from .proxy import MeshShape
from .rigid_parts import RigidParts
from .skins import SkinFinder

_GRIP = 0.006  # the skin must slide almost freely, or it stays where it first landed
_NORMAL_LEVER = 1.5  # a radian between normals counts as this many reaches


@dataclass(frozen=True, eq=False)
class _Pairs:
    own: Ints  # proxy points
    other: Ints  # the target's dense points
    weights: Floats
    gaps: Floats  # (n, 1), counting normals and colours too


class MeshTarget(Target):
    # Covering draws skin into folds. At the last it would only stretch skin over what the source lacks.
    searching = (
        Stage(1e-2, 0.3, 1, 0, 1),
        Stage(3e-3, 0.15, 1, 0, 2),
        Stage(1e-3, 0.08, 1, 0.3, covering=2.5),
        Stage(1e-3, 0.06, 0.1, 1, covering=2.5),
        Stage(3e-4, 0.04, 0, 1, 3, covering=2.5),
        Stage(1e-4, 0.03, 0, 1, 2, covering=2.5, leap=True),
    )
    settling = (
        Stage(1e-4, 0.024, 0, 1, 4, covering=2.5),
        Stage(5e-5, 0.024, 0, 1, 4, covering=2.5, leap=True),
        Stage(3e-5, 0.024, 0, 1, 5, covering=2.5),
    )
    polishing = (
        Stage(5e-5, 0.02, 0, 1, 10, covering=1, leap=True),
        Stage(5e-5, 0.02, 0, 1, 12, covering=0.25, leap=True),
    )

    def __init__(self, samples: Samples, source: MeshShape, target: MeshShape) -> None:
        self._source, self._skin, self._size = source, target.dense, target.proxy.size
        own, other = source.dense.colours[:1000], target.dense.colours[:1000]
        # Colours help only if both keys have the same ones.
        strange = np.mean([Neighbours(a).of(b)[0].mean() for a, b in ((own, other), (other, own))])
        self._colour_weight = 2 * float(np.exp(-((strange / 0.05) ** 2)))
        self._finders: dict[float, SkinFinder] = {}
        self._parts = RigidParts(samples, source.own, self._finder(0.02), self._size)

    def pulls(self, stance: Stance, stage: Stage) -> list[Pulls]:
        normals, skin, pulls = unit(turned(stance.rotations, self._source.normals)), self._skin, []
        for pairs, share in zip(self._pairs(stance.points, normals, stage.reach), (1, stage.covering), strict=True):
            weights = stage.surface * share * pairs.weights * trust(pairs.gaps, stage.reach * self._size) ** 1.5
            across = unit(normals[pairs.own] + skin.normals[pairs.other])
            pulls.append(Pulls(pairs.own, skin.points[pairs.other], weights, across, _GRIP))
        return pulls

    def leaps(self, stance: Stance, stage: Stage) -> Pulls:
        return self._parts.goals(stance)

    def misfit(self, stance: Stance) -> float:
        both = self._pairs(stance.points, unit(turned(stance.rotations, self._source.normals)), 0.03)
        return float(
            np.mean([np.average(1 - trust(each.gaps, 0.03 * self._size), weights=each.weights) for each in both])
        )

    def _pairs(self, points: Floats, normals: Floats, reach: float) -> tuple[_Pairs, _Pairs]:
        few, own = self._few(reach), replace(self._source.own, points=points, normals=normals)
        gaps, index = self._finder(reach).nearest(own[:few])
        weights = self._source.proxy.shares[:few]
        forward = _Pairs(np.arange(few), index, weights / weights.sum(), gaps[:, None])
        gaps, index = SkinFinder(own, _NORMAL_LEVER * reach * self._size, self._colour_weight).nearest(self._skin[:few])
        return forward, _Pairs(index, np.arange(len(index)), np.full(len(index), 1 / len(index)), gaps[:, None])

    def _few(self, reach: float) -> int:
        """A wide search needs few points."""
        return max(len(self._source.normals) // (3 if reach > 0.025 else 1), 1)

    def _finder(self, reach: float) -> SkinFinder:
        if reach not in self._finders:
            skin = self._skin[: 5 * self._few(reach)]
            self._finders[reach] = SkinFinder(skin, _NORMAL_LEVER * reach * self._size, self._colour_weight)
        return self._finders[reach]
