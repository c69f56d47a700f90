"""Fits splats to views. The loop knows no kernel: it runs on any `BackEnd`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...contract.arrays import Floats
from ...contract.cameras import Camera
from ...contract.splats import Splats
from .back_end import BackEnd, CpuBackEnd
from .corrections import Correction
from .density import Renewal, renewed, useful
from .ordering import spatial_order
from .room import Room
from .table import CENTRE, HARMONICS, LOG_SCALE, LOGIT, ROTATION, fields_at, rows_of, splats_of, table_of
from .views import View

# Adds to the gradients of a drawing's planes, given the step, the view and the planes.
ExtraLoss = Callable[[int, View, Any, Any], None]

_RENEWALS = 10
_GROWTH_ENDS = 0.6  # of the steps
_HARMONICS_START = 0.1
_FADING_ENDS = 0.8  # with a last pruning, whose gaps the remaining steps close


@dataclass(frozen=True)
class Schedule:
    steps: int
    budget: int = 0  # prunes, and splits up to this many splats; 0 keeps the splats as they are, in their order
    pruning: bool = True  # without it, splats that no view sees are kept
    degree: int = 0  # of the harmonics at the end; never below that of the starting splats
    coarse: float = 0.0  # the share of the steps, at the start, that see the views at half their size
    encore: float = 0.0  # and at the end, in which the first view has every other turn
    centre_pixels: float = 0.25  # the first steps' size; it falls to a thirtieth
    pose_pixels: float = 0.0  # likewise for the cameras
    exposure_rate: float = 0.0
    nearness_weight: float = 0.0
    fading: float = 0.0  # taken off every seen splat's logit at each step, which clears haze
    scale_rate: float = 0.04
    rotation_rate: float = 0.02
    logit_rate: float = 0.08
    colour_rate: float = 0.015
    harmonic_rate: float = 0.012


class Trained(NamedTuple):
    splats: Splats
    cameras: list[Camera]  # the views', refined


def train(
    start: Splats,
    views: Sequence[View],
    schedule: Schedule,
    seed: int = 0,
    advance: Callable[[float], None] = lambda _: None,
    extra_loss: ExtraLoss | None = None,
    back_end: BackEnd | None = None,
    room: Room | None = None,
) -> Trained:
    """`room` is where the splats will be seen from; by default, just from the views."""
    back_end, random = back_end or CpuBackEnd(), np.random.default_rng(seed)
    start = start[spatial_order(start.centres)] if schedule.budget else start
    room = room or Room([view.camera for view in views])

    def renew(count: int | None, fields: int) -> None:
        """Prunes, and splits towards `count`. None only prunes, and 0 does neither."""
        survey = back_end.survey()
        kept = useful(survey, room) if schedule.pruning and count != 0 else np.arange(len(survey.shapes))
        renewal = renewed(survey, kept, count) if count else Renewal.keeping(survey, kept)
        back_end.renew(renewal, fields, room.widest(renewal.shapes[:, CENTRE:LOG_SCALE]))

    back_end.start(_rows_of(start), room.widest(start.centres))
    fields = HARMONICS + 3 * (1 + start.harmonics.shape[1])
    coarse_steps, last_pruning = int(schedule.coarse * schedule.steps), int(_FADING_ENDS * schedule.steps)
    corrections = [Correction(view.camera, _typical_depth(start, view.camera)) for view in views]
    a_round = sum(view.share for view in views)
    renewals = _renewals(schedule, len(start), fields, a_round)
    sized, targets = views, []
    turns = _turns(views, random)
    for step in range(schedule.steps):
        progress = step / schedule.steps
        index = 0 if progress >= 1 - schedule.encore and (schedule.steps - step) % 2 else next(turns)
        correction = corrections[index].settled()
        advance(progress)
        if step in renewals:
            count, fields = renewals[step]
            renew(count, fields)
        if step == last_pruning and schedule.budget and step - max(renewals) >= a_round:
            renew(None, fields)
        if step in (0, coarse_steps):
            sized = [view.halved() if step < coarse_steps else view for view in views]
            targets.clear()
            targets += [back_end.target(view) for view in sized]
        drawing = back_end.draw(correction.camera.resized(sized[index].camera.width, sized[index].camera.height))
        # A changing background cannot stand in for splats, so they must cover it.
        look = np.array(views[index].background or random.random(3)), correction.exposure
        by_planes, by_exposure = back_end.compare(drawing, targets[index], *look, schedule.nearness_weight)
        if extra_loss:
            extra_loss(step, sized[index], drawing.planes, by_planes)
        gradients = back_end.gradients(drawing, by_planes)
        back_end.descend(
            drawing,
            gradients,
            _rates(schedule, progress, fields, correction.camera),
            schedule.fading * (progress < _FADING_ENDS),
        )
        if step >= 2 * a_round and not views[index].anchored:
            slowing = 0.1**progress
            correction.descend(gradients.pose, by_exposure, schedule.pose_pixels * slowing, schedule.exposure_rate)
    return Trained(splats_of(back_end.rows()), [correction.settled().camera for correction in corrections])


def locate(
    splats: Splats,
    views: Sequence[View],
    steps: int,
    pixels: float,
    advance: Callable[[float], None] = lambda _: None,
    back_end: BackEnd | None = None,
) -> list[Camera]:
    """Refines the views' poses against splats that stay as they are, in steps that start at `pixels`."""
    back_end = back_end or CpuBackEnd()
    back_end.start(_rows_of(splats), np.ones(len(splats), np.float32))
    targets = [back_end.target(view) for view in views]
    corrections = [Correction(view.camera, _typical_depth(splats, view.camera)) for view in views]
    for step in range(steps):
        for target, correction in zip(targets, corrections, strict=True):
            advance(step / steps)
            drawing = back_end.draw(correction.settled().camera)
            by_planes, by_exposure = back_end.compare(drawing, target, np.zeros(3), correction.exposure, 0)
            by_pose = back_end.gradients(drawing, by_planes).pose
            correction.descend(by_pose, by_exposure, pixels * 0.1 ** (step / steps), 0)
    return [correction.settled().camera for correction in corrections]


def _rows_of(splats: Splats) -> Floats:
    return rows_of(table_of(splats))[: len(splats)]


def _turns(views: Sequence[View], random: np.random.Generator) -> Iterator[int]:
    while True:
        yield from random.permutation(np.repeat(range(len(views)), [view.share for view in views]))


def _renewals(schedule: Schedule, count: int, fields: int, a_round: int) -> dict[int, tuple[int, int]]:
    """The splats and fields to have from certain steps on: between rounds, when every view has had its say."""
    growing = _GROWTH_ENDS * schedule.steps
    interval = a_round * max(round(max(growing / _RENEWALS, 16) / a_round), 1)
    steps = range(interval, int(growing) + 1, interval)
    final = max(fields, fields_at(schedule.degree))
    if not steps:
        return {0: (0, final)}
    counts = np.linspace(min(count, schedule.budget), schedule.budget, len(steps) + 1)[1:]
    harmonic_steps = min(_HARMONICS_START * schedule.steps, steps[-1])
    return {step: (int(n), final if step >= harmonic_steps else fields) for step, n in zip(steps, counts, strict=True)}


def _rates(schedule: Schedule, progress: float, fields: int, camera: Camera) -> Floats:
    rates = np.full(fields, schedule.harmonic_rate, np.float32)
    rates[LOG_SCALE:ROTATION], rates[ROTATION:LOGIT] = schedule.scale_rate, schedule.rotation_rate
    rates[LOGIT], rates[HARMONICS : HARMONICS + 3] = schedule.logit_rate, schedule.colour_rate
    rates *= np.interp(progress, (0, 0.6, 1), (1, 0.8, 0.1))
    rates[CENTRE:LOG_SCALE] = schedule.centre_pixels / camera.fx * 30 ** -(progress**1.5)
    return rates


def _typical_depth(splats: Splats, camera: Camera) -> float:
    local = (
        splats.centres[:: len(splats) // 2000 + 1] @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]
    )
    seen = (abs(local[:, :2]) * (camera.fx / camera.width, camera.fy / camera.height)).max(1) < 0.5 * local[:, 2]
    return float(np.median(local[seen, 2])) if seen.any() else 1.0
