"""The reconstruction that every 4D route ends in."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np
from scipy.special import expit, logit

from ....contract.arrays import Floats
from ....contract.motion import Motion
from ....contract.scene_request import SceneRequest
from ....contract.splats import CONSTANT_HARMONIC, Splats
from ...splats.back_end import BackEnd, Poseable
from ...splats.choice import Trainer
from ...splats.training import Schedule, train
from ...splats.views import View
from .deforming import DeformingBackEnd, Freedom
from .growth import Growth
from .rig import Rig, quaternions, splats_at

_LEAST_SHOWN = 0.02  # opacity, in the frame where a splat is strongest


def still_budget(request: SceneRequest) -> int:
    """For the scene that the motion starts from; 0 where the artist set none."""
    return request.splats and max(request.splats // 2, 5000)


def fitted(
    still: Splats,
    growth: Growth,
    views: Sequence[View],
    schedule: Schedule,
    freedom: Freedom,
    rate: float,
    seed: int,
    trainer: Trainer,
) -> tuple[Splats, Motion]:
    """The first frame, and the motion. Each view's camera names its frame."""
    count = len(growth.splats)
    moving = replace(growth.splats, harmonics=np.zeros((count, *still.harmonics.shape[1:]), np.float32))

    def trained(inner: Poseable) -> tuple[Splats, Rig, Floats]:
        rig = replace(growth.rig, turns=growth.rig.turns.copy(), shifts=growth.rig.shifts.copy())
        changes = np.roll(growth.looks(), 1, 2)
        changes[..., 0] = logit(changes[..., 0].clip(1e-3, 0.999)) - logit(moving.opacities)
        changes[..., 1:] = (changes[..., 1:] - moving.colours) / CONSTANT_HARMONIC
        start = Splats.joined([moving, still])
        back_end = cast(BackEnd, DeformingBackEnd(inner, rig, growth.skin, changes, freedom))
        return train(start, views, schedule, seed, trainer.job.advance, back_end=back_end).splats, rig, changes

    splats, rig, changes = trainer.run(trained)
    looks = np.empty(changes.shape, np.uint8)
    for frame, change in enumerate(changes):
        opacities = expit(logit(splats.opacities[:count]) + change[:, 0])
        looks[frame] = (
            np.c_[splats.colours[:count] + CONSTANT_HARMONIC * change[:, 1:], opacities].clip(0, 1) * 255 + 0.5
        )
    shown = np.flatnonzero(looks[..., 3].max(0) > 255 * _LEAST_SHOWN)
    turns = np.array([quaternions(each) for each in rig.turns])
    turns[1:] *= np.where((turns[1:] * turns[:-1]).sum(2, keepdims=True) < 0, -1, 1).cumprod(0)  # the short way round
    rest, skin = splats[shown], growth.skin[shown]
    motion = Motion(
        rate, rest.centres, rest.rotations, skin.bones, skin.weights, rig.nodes, turns, rig.shifts, looks[:, shown]
    )
    return splats_at(Splats.joined([rest, splats[count:]]), motion, 0), motion
