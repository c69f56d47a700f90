"""Bends one shape's proxy onto another key."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ..job import Job
from ..threads import side_by_side
from .deformation import Deformation, Pulls, Skeleton, Stance
from .functional_maps import grown_from_the_middle, nearest_alike, zoomed_out
from .matching import Matcher, Matches
from .pins import Anchors
from .relaxing import relaxed
from .rotations import local_rotations, rigid_fit, turned
from .target import Stage, Target

_STRAIN_COST = 0.5  # against the misfit, in choosing between starts
_LEAP_HOLD = 0.1  # of a leap's goals, in the steps that follow it
_POLISH_HOLD = 0.002  # just enough that skin does not creep along a bone


@dataclass(frozen=True, eq=False)
class Fit:
    stance: Stance  # in the target's own space
    misfit: float
    likeness: float  # of the features that end up together


class Fitter:
    def __init__(
        self, skeleton: Skeleton, matcher: Matcher, target: Target, anchors: Anchors, stiffness: float, job: Job
    ) -> None:
        self._skeleton, self._matcher, self._target, self._job = skeleton, matcher, target, job
        self._anchors, self._stiffness, self._source = anchors, stiffness, matcher.source.shape

    def fit(self, previous: Fit | None, polished: bool) -> Fit:
        stance = self._roughly(previous).stance()
        stance = self._polished(stance) if polished else stance
        return Fit(stance, self._target.misfit(stance), self._matcher.likeness_at(stance.points))

    def _roughly(self, previous: Fit | None) -> Deformation:
        """Tries several starts, since no one way of matching is always right, and goes on with the best."""
        best = min(side_by_side(lambda start: start(), self._starts(previous)), key=self._cost)
        for stage in self._target.settling:
            self._job.advance(0)
            self._run(best, stage, None)
        return best

    def _starts(self, previous: Fit | None) -> list[Callable[[], Deformation]]:
        ways = [nearest_alike, grown_from_the_middle]
        if not self._source.flat:
            ways += [zoomed_out, partial(grown_from_the_middle, belief=0.3)]
        matcher, nearness = self._matcher, self._matcher.nearness_overall()
        starts = [partial(self._search, partial(way, matcher, nearness)) for way in ways]
        if previous:
            starts.append(partial(self._go_on, previous.stance, matcher.by_features()))
        return [*starts, self._from_pins] if len(self._anchors.index) >= (2 if self._source.flat else 3) else starts

    def _search(self, matching: Callable[[], Matches]) -> Deformation:
        matcher, matches = self._matcher, matching()
        deformation = Deformation(self._skeleton, matcher.overall_motion(matches, self._source.proxy.points))
        goals = matcher.target.graph.points[matches.target]
        deformation.follow(Pulls(matcher.source.index[matches.source], goals, matches.weights))
        for number, stage in enumerate(self._target.searching):
            self._run(deformation, stage, matches if number < 2 else None)
        return deformation

    def _go_on(self, stance: Stance, matches: Matches) -> Deformation:
        """From the pose on the key before, which is mostly nearer than the rest pose."""
        deformation = Deformation(self._skeleton, self._matcher.overall_motion(matches, self._source.proxy.points))
        deformation.take(stance.moved(self._matcher.overall_motion(matches, stance.points)))
        for stage in self._target.searching[3:]:
            self._run(deformation, stage, None)
        return deformation

    def _from_pins(self) -> Deformation:
        """The artist may mean a turn that the features speak against."""
        proxy, pins = self._source.proxy, self._anchors
        places, scale = pins.places(Stance.at_rest(proxy)), self._matcher.target.graph.size / proxy.size
        motion = rigid_fit(places, pins.goals, np.ones(len(places)), scale, self._source.flat)
        deformation = Deformation(self._skeleton, motion)
        for stage in self._target.searching[2:]:
            self._run(deformation, replace(stage, matches=0), None)
        return deformation

    def _run(self, deformation: Deformation, stage: Stage, matches: Matches | None) -> None:
        stiffness, held = stage.stiffness * self._stiffness, []
        if stage.leap:
            leaps = self._target.leaps(deformation.stance(), stage)
            for _ in range(2):
                deformation.step([leaps, self._anchors.pulls(deformation.stance())], stiffness)
            held = [replace(leaps, weights=_LEAP_HOLD * leaps.weights)]
        for _ in range(stage.steps):
            stance = deformation.stance()
            pulls = self._target.pulls(stance, stage) if stage.surface else []
            if stage.matches:
                normals = turned(stance.rotations, self._source.normals)
                matches = matches or self._matcher.near(stance.points, normals, stage.reach)
                pulls.append(self._matcher.pulls(matches, stance.points, stage.reach, stage.matches))
            deformation.step([*pulls, *held, self._anchors.pulls(stance)], stiffness)
        deformation.rescale()

    def _cost(self, deformation: Deformation) -> float:
        stance = deformation.stance()
        likeness = self._matcher.likeness_at(stance.points) * self._source.flat  # an outline alone says too little
        return self._target.misfit(stance) + _STRAIN_COST * deformation.strain() - likeness

    def _polished(self, stance: Stance) -> Stance:
        proxy = self._source.proxy
        stance = replace(stance, rotations=local_rotations(proxy, stance.points, stance.rotations))
        for stage in self._target.polishing:
            held = [self._target.leaps(stance, stage)] if stage.leap else []
            held = [replace(each, weights=_POLISH_HOLD * each.weights) for each in held]
            for _ in range(stage.steps):
                self._job.advance(0)
                pulls = [*self._target.pulls(stance, stage), *held, self._anchors.pulls(stance)]
                stance = relaxed(proxy, stance, pulls, stage.stiffness * self._stiffness, stage.yielding)
        return stance
