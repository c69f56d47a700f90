"""Fits a shape to each key in turn. A leg is the way from one key to the next."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...contract.arrays import Floats
from ...contract.morph_request import MorphRequest
from ...presets.morph_qualities import MorphQuality
from ..job import Job
from .alignment import brought_to
from .deformation import Skeleton
from .features import Features
from .fit import Fit, Fitter
from .inbetweens import Inbetweens, Stance
from .matching import Matcher, Samples
from .meshes.proxy import MeshShape
from .meshes.target import MeshTarget
from .pictures.inflate import PictureShape
from .pictures.target import PictureTarget
from .pins import Anchors, Pinning
from .rotations import UNMOVED, Similarity, local_rotations
from .shape import Shape
from .target import Target


@dataclass(frozen=True, eq=False)
class Leg:
    shape: Shape
    placement: Similarity  # from the shape's own space to the result's
    start: Stance  # in the result's space
    end: Stance
    keys: tuple[int, int]
    target: Shape
    target_placement: Similarity
    staying: Anchors
    fit: Fit | None  # none on a loop's way home to the shape's own key

    @cached_property
    def inbetweens(self) -> Inbetweens:
        return Inbetweens(self.shape.proxy, self.start, self.end)

    def rotations(self, points: Floats, time: float) -> Floats:
        return local_rotations(self.shape.proxy, points, self.inbetweens.rotations(time) @ self.start.rotations)

    def posed(self, points: Floats, time: float, keep_volume: float) -> tuple[Floats, Floats]:
        """The full mesh's vertices and normals, in the result's space."""
        turn = self.placement.rotation
        vertices, normals = self.shape.posed(
            self.placement.inverse(points), turn.T @ self.rotations(points, time), keep_volume
        )
        return self.placement(vertices), normals @ turn.T


class Route:
    def __init__(
        self, shapes: list[Shape], features: list[Features], request: MorphRequest, quality: MorphQuality, job: Job
    ) -> None:
        self._shapes, self._features, self._request, self._quality, self._job = shapes, features, request, quality, job
        self._samples = [Samples.of(shape, quality.match_points) for shape in shapes]

    def legs(self, pinning: Pinning, kept: bool) -> list[Leg]:
        """`kept`: whether the keys stay where they stand."""
        shapes, legs = self._shapes, []
        placements: dict[int, Similarity] = dict.fromkeys(range(len(shapes) if kept else 1), UNMOVED)
        source, start, previous = 0, _at_rest(shapes[0], UNMOVED), None
        for key in self._job.steps([*range(1, len(shapes)), *[0] * self._request.loop]):
            fit = None
            if key != source:
                fit = self._fit(source, key, pinning.toward(key, placements.get(key)), previous)
                if key not in placements:
                    placements[key] = placements[source] @ brought_to(shapes[source], shapes[key], fit)
                    if len(pinning.staying.index):
                        fit = self._fit(source, key, pinning.toward(key, placements[key]), previous)
            place = placements[key]
            end = Stance(place(fit.points), place.rotation @ fit.rotations) if fit else _at_rest(shapes[0], UNMOVED)
            keys = len(legs), key
            legs.append(
                Leg(shapes[source], placements[source], start, end, keys, shapes[key], place, pinning.staying, fit)
            )
            start, previous = end, fit
            if self._request.chain == "restart" and fit:
                pinning = pinning.on(shapes[key], pinning.anchors.places(fit.points, fit.rotations, fit.scale))
                source, start, previous = key, _at_rest(shapes[key], place), None
        return legs

    def _fit(self, source: int, key: int, anchors: Anchors, previous: Fit | None) -> Fit:
        shape = self._shapes[source]
        matcher = Matcher(self._samples[source], self._samples[key], self._features[source], self._features[key])
        skeleton = Skeleton(shape.proxy, self._quality.nodes // (2 if shape.flat else 1))
        stiffness = 250 ** (self._request.stiffness - 0.5)
        return Fitter(skeleton, matcher, _target(shape, self._shapes[key]), anchors, stiffness, self._job).fit(previous)


def _at_rest(shape: Shape, placement: Similarity) -> Stance:
    return Stance(placement(shape.proxy.points), np.tile(placement.rotation, (len(shape.proxy.points), 1, 1)))


def _target(source: Shape, target: Shape) -> Target:
    if isinstance(source, PictureShape) and isinstance(target, PictureShape):
        return PictureTarget(source, target)
    assert isinstance(source, MeshShape) and isinstance(target, MeshShape)
    return MeshTarget(source, target)
