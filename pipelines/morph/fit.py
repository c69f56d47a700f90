"""Bends one shape's proxy onto another key."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...contract.arrays import Floats
from ..job import Job
from .deformation import Deformation, Pulls, Skeleton, gathered
from .functional_maps import Refiner
from .graph import Graph
from .matching import Matcher, Matches, trust
from .pins import Anchors
from .rotations import Similarity, local_rotations, rigid_fit, turned
from .target import Stage, Target


@dataclass(frozen=True, eq=False)
class Fit:
    points: Floats  # the source's proxy, in the target's own space
    rotations: Floats  # (n, 3, 3), how the surface has turned at each
    scale: float  # the target's size over the source's
    misfit: float
    strain: float


class Fitter:
    def __init__(
        self, skeleton: Skeleton, matcher: Matcher, target: Target, anchors: Anchors, stiffness: float, job: Job
    ) -> None:
        self._skeleton, self._matcher, self._target, self._job = skeleton, matcher, target, job
        self._anchors, self._stiffness, self._source = anchors, stiffness, matcher.source.shape

    def fit(self, previous: Fit | None) -> Fit:
        tried = [self._search(matches) for matches in self._starts(previous)]
        costs = [self._cost(each) for each in tried]
        best = tried[int(np.argmin(costs))]
        for stage in self._target.settling:
            self._run(best, stage, None)
        points, rotations = self._polish(best)
        return Fit(points, rotations, best.scale, self._target.misfit(points, rotations), best.strain())

    def _starts(self, previous: Fit | None) -> list[Matches]:
        matcher, source = self._matcher, self._source
        plain = matcher.by_features()
        if source.flat:
            return [plain]
        refiner = Refiner(matcher)
        motion = overall_motion(matcher, plain)
        scores = matcher.scores(motion(source.proxy.points), source.normals @ motion.rotation.T, 0.3)
        near = matcher.closed_loops(matcher.plan(scores, 0.8))
        return [near, refiner.refined(scores)]

    def _search(self, matches: Matches) -> Deformation:
        deformation = Deformation(self._skeleton, overall_motion(self._matcher, matches))
        if not self._source.flat:
            count, matcher = len(self._source.proxy.points), self._matcher
            index = matcher.source.index[matches.source]
            weights = np.bincount(index, matches.weights, count)
            goals = np.stack(
                [np.bincount(index, matches.weights * a, count) for a in matcher.target.graph.points[matches.target].T],
                1,
            )
            deformation.follow(goals / (weights[:, None] + 1e-30), weights)
        for number, stage in enumerate(self._target.searching):
            self._run(deformation, stage, matches if number < 2 else None)
        return deformation

    def _run(self, deformation: Deformation, stage: Stage, matches: Matches | None) -> None:
        for _ in range(stage.steps):
            self._job.advance(0)
            points, rotations = deformation.points(), deformation.point_rotations()
            pulls = self._target.pulls(points, rotations, stage) if stage.surface else []
            if stage.matches:
                matches = matches or self._matcher.near(points, turned(rotations, self._source.normals), stage.reach)
                pulls.append(self._matcher.pulls(matches, points, stage.reach, stage.matches))
            deformation.step(
                [*pulls, self._anchors.pulls(rotations, deformation.scale)], stage.stiffness * self._stiffness
            )
        deformation.rescale()

    def _cost(self, deformation: Deformation) -> float:
        return self._target.misfit(deformation.points(), deformation.point_rotations()) + deformation.strain()

    def _polish(self, deformation: Deformation) -> tuple[Floats, Floats]:
        proxy, points = self._source.proxy, deformation.points()
        rotations = local_rotations(proxy, points, deformation.point_rotations())
        for stage in self._target.polishing:
            for _ in range(stage.steps):
                self._job.advance(0)
                pulls = [
                    *self._target.pulls(points, rotations, stage),
                    self._anchors.pulls(rotations, deformation.scale),
                ]
                points = _relax(proxy, points, deformation.scale, rotations, pulls, stage.stiffness * self._stiffness)
                rotations = local_rotations(proxy, points, rotations)
        return points, rotations


def overall_motion(matcher: Matcher, matches: Matches) -> Similarity:
    starts, ends = matcher.source.graph.points[matches.source], matcher.target.graph.points[matches.target]
    size, flat = matcher.target.graph.size, matcher.source.shape.flat
    scale, weights = size / matcher.source.graph.size, matches.weights + 1e-12
    motion = rigid_fit(starts, ends, weights, scale, flat)
    for reach in (0.3, 0.2, 0.15, 0.1):
        motion = rigid_fit(starts, ends, weights * trust(motion(starts) - ends, reach * size), scale, flat)
    return motion


def _relax(
    proxy: Graph, points: Floats, scale: float, rotations: Floats, pulls: list[Pulls], stiffness: float
) -> Floats:
    """As rigid as possible, point by point."""
    metric, force = gathered(pulls, points)
    spans = proxy.spans(points)
    rest = scale * turned(rotations[proxy.edges].mean(1), proxy.spans(proxy.points))
    mix = 0.5
    wanted = np.where(proxy.loose[:, None], spans, mix * rest + (1 - mix) * spans)
    lengths = np.maximum(proxy.lengths, 0.3 * np.median(proxy.lengths))
    stretch = np.linalg.norm(spans, axis=1) / (scale * proxy.lengths)
    holds = stiffness * np.where(
        proxy.loose, 1e-3, (1 + (np.log(stretch.clip(0.2, 5)) / 0.4) ** 4) * np.median(lengths) / lengths
    )
    anchors = np.abs(metric).sum(2).max(1) + 1e-4 / len(points)
    system = proxy.laplacian(holds) + sparse.diags(anchors)
    solver = splu(system.tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    load = force + proxy.incidence.T @ (holds[:, None] * (wanted - spans))
    change = np.zeros_like(points)
    for _ in range(4):
        change = solver.solve(load + anchors[:, None] * change - turned(metric, change))
    return points + change
