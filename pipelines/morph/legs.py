"""Fits a shape to each key in turn. A leg is the way from one key to the next."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...contract.arrays import Floats
from ...contract.morph_request import MorphRequest
from ...presets.morph_qualities import MorphQuality
from ..job import Job
from ..media.meshes import area
from .alignment import brought_to
from .deformation import Skeleton, Stance
from .features import Features, updated
from .fit import Fit, Fitter
from .inbetweens import Inbetweens
from .matching import Matcher, Samples
from .meshes.proxy import MeshShape
from .meshes.target import MeshTarget
from .pictures.inflate import PictureShape
from .pictures.target import PictureTarget
from .pictures.unfolding import features_on, in_depth, layered
from .pins import NO_ANCHORS, Anchors, Pinning
from .rotations import UNMOVED, Similarity, local_rotations
from .shape import Shape
from .target import Target

_MOST_LOOKS = 3  # later keys that are searched for a limb's parting; further ones fit too badly to tell

Passage = Callable[[float], Floats]  # a leg's proxy points, from its first key (at 0) to its second (at 1)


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

    @property
    def diagonal(self) -> float:
        return float(np.linalg.norm(np.ptp(self.start.points, axis=0)))

    @cached_property
    def inbetweens(self) -> Inbetweens:
        return Inbetweens(self.shape.proxy, self.start, self.end)

    def stance(self, points: Floats, time: float) -> Stance:
        """Of the proxy at `points`, which are from about that time."""
        rotations = local_rotations(self.shape.proxy, points, self.inbetweens.rotations(time) @ self.start.rotations)
        rise = time * time * (3 - 2 * time)
        depths = (1 - rise) * self.start.depths + rise * self.end.depths
        return Stance(points, rotations, (1 - time) * self.start.scale + time * self.end.scale, depths)

    def posed(self, points: Floats, time: float, keep_volume: float) -> tuple[Floats, Floats]:
        """The full mesh's vertices and normals, in the result's space."""
        vertices, normals = self.shape.posed(self.stance(points, time).moved(self.placement.inverse), keep_volume)
        return self.placement(vertices), normals @ self.placement.rotation.T

    def poser(self, keep_volume: float) -> Callable[[Floats, float], tuple[Floats, Floats]]:
        """`posed`, with a mesh's area changing evenly from key to key: joined-up edges fall short where they bend."""
        if self.shape.flat or len(self.staying.index):
            return partial(self.posed, keep_volume=keep_volume)
        faces, ends = self.shape.mesh.faces, enumerate((self.start.points, self.end.points))
        first, last = (area(self.posed(points, time, keep_volume)[0], faces) ** 0.5 for time, points in ends)

        def posed(points: Floats, time: float) -> tuple[Floats, Floats]:
            vertices, normals = self.posed(points, time, keep_volume)
            growth = np.clip(((1 - time) * first + time * last) / area(vertices, faces) ** 0.5 - 1, -0.01, 0.01)
            return vertices + keep_volume * growth * (vertices - self.shape.proxy.shares @ points), normals

        return posed


class Route:
    def __init__(
        self, shapes: list[Shape], features: list[Features], request: MorphRequest, quality: MorphQuality, job: Job
    ) -> None:
        self._shapes, self._features = list(shapes), list(features)
        self._request, self._quality, self._job = request, quality, job
        self._samples = [Samples.of(shape, quality.match_points) for shape in shapes]

    def unfolded(self) -> list[Shape]:
        """The shapes, with the overlapping limbs parted in each picture that is to move."""
        count, restarting = len(self._shapes), self._request.chain == "restart"
        for source in range(count - (not self._request.loop) if restarting else 1):
            shape = self._shapes[source]
            for key in [(source + 1) % count] if restarting else range(1, min(count, _MOST_LOOKS + 1)):
                if (made := self._layered(source, key)) is not shape:
                    self._features[source] = features_on(made, shape, self._features[source])
                    self._shapes[source], self._samples[source] = made, Samples.of(made, self._quality.match_points)
                    break
        return self._shapes

    def _layered(self, source: int, key: int) -> Shape:
        shape, other = self._shapes[source], self._shapes[key]
        if not (isinstance(shape, PictureShape) and isinstance(other, PictureShape)):
            return shape
        matcher, fit = self._matched_and_fitted(key, source, NO_ANCHORS, None, polished=False)
        return layered(shape, other, matcher, fit.stance, self._quality)

    def legs(self, pinning: Pinning, kept: bool) -> list[Leg]:
        """`kept`: whether the keys stay where they stand."""
        shapes, legs = self._shapes, []
        placements: dict[int, Similarity] = dict.fromkeys(range(len(shapes) if kept else 1), UNMOVED)
        source, start, previous = 0, Stance.at_rest(shapes[0].proxy), None
        for key in self._job.steps([*range(1, len(shapes)), *[0] * self._request.loop]):
            fit = None
            if key != source:
                fit = self._fit(source, key, pinning.toward(key, placements.get(key)), previous)
                if key not in placements:
                    placements[key] = placements[source] @ brought_to(shapes[source], shapes[key], fit)
                    if len(pinning.staying.index):
                        fit = self._fit(source, key, pinning.toward(key, placements[key]), previous)
            place = placements[key]
            end = fit.stance.moved(place) if fit else Stance.at_rest(shapes[0].proxy)
            keys = len(legs), key
            legs.append(
                Leg(shapes[source], placements[source], start, end, keys, shapes[key], place, pinning.staying, fit)
            )
            start, previous = end, fit
            if self._request.chain == "restart" and fit:
                pinning = pinning.on(shapes[key], pinning.anchors.places(fit.stance))
                source, start, previous = key, Stance.at_rest(shapes[key].proxy).moved(place), None
        return legs

    def _fit(self, source: int, key: int, anchors: Anchors, previous: Fit | None) -> Fit:
        shape, target = self._shapes[source], self._shapes[key]
        matcher, fit = self._matched_and_fitted(source, key, anchors, previous, polished=True)
        if isinstance(shape, PictureShape) and isinstance(target, PictureShape):
            return replace(fit, stance=in_depth(shape, target, matcher, fit.stance))
        return fit

    def _matched_and_fitted(
        self, source: int, key: int, anchors: Anchors, previous: Fit | None, polished: bool
    ) -> tuple[Matcher, Fit]:
        shape, target, request = self._shapes[source], self._shapes[key], self._request
        features = self._features[source], self._features[key]
        if previous:
            before = self._shapes[key - 1]
            features = updated(features[0], self._features[key - 1], before.under(shape, previous.stance)), features[1]
        matcher = Matcher(self._samples[source], self._samples[key], *features, anchors)

        def compute() -> dict[str, Any]:
            skeleton = Skeleton(shape.proxy, self._quality.nodes // (2 if shape.flat else 1))
            pull, stiffness = _target(matcher.source, target), 250 ** (request.stiffness - 0.5)
            fit = Fitter(skeleton, matcher, pull, anchors, stiffness, self._job).fit(previous, polished)
            return vars(fit.stance) | {"figures": [fit.misfit, fit.likeness]}

        keys = shape.mesh.vertices, target.mesh.vertices, [each.overall for each in features]
        settings = anchors, previous, polished, request.stiffness, request.seed, self._quality
        values = self._job.cached("fit", (keys, settings), compute)
        misfit, likeness = values.pop("figures").tolist()
        return matcher, Fit(Stance(**values), misfit, likeness)


def _target(samples: Samples, target: Shape) -> Target:
    source = samples.shape
    if isinstance(source, PictureShape) and isinstance(target, PictureShape):
        return PictureTarget(source, target)
    assert isinstance(source, MeshShape) and isinstance(target, MeshShape)
    return MeshTarget(samples, source, target)
