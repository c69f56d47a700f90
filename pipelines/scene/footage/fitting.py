"""Trains a scene's splats on its views."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ....contract.cameras import Camera
from ....contract.splats import Splats
from ....presets.footage_qualities import FootageQuality
from ...media.pictures import resized
from ...splats.room import Room
from ...splats.training import Schedule, Trained, locate, train
from ...splats.views import View
from .capture import Posed
from .surfaces import Surface

_LEAST_CONFIDENCE = 0.6  # of a pixel's colour where the views do not agree on its depth
_LEAST_TRUST = 0.7  # in a depth that was not measured
_TRAINED_SHARE = 0.9  # of the budget; the rest is for patches
_LOCATING_STEPS = 20
_KNOBS = {"pose_pixels": 1.0, "exposure_rate": 0.001, "nearness_weight": 1.0, "coarse": 0.4}


def fit_splats(
    start: Splats,
    views: Sequence[Posed],
    surfaces: Sequence[Surface],
    room: Room,
    quality: FootageQuality,
    seed: int,
    advance: Callable[[float], None],
) -> Trained:
    """The first view is the input picture's own, and gets most turns."""
    targets = [_target(view, surface) for view, surface in zip(views, surfaces, strict=True)]
    targets[0] = replace(targets[0], confidence=views[0].valid, share=1 + len(views) // 20, anchored=True)
    schedule = Schedule(
        quality.steps,
        int(_TRAINED_SHARE * quality.splats),
        quality.degree,
        **_KNOBS,
    )
    return train(start, targets, schedule, seed, advance, room=room)


def located(splats: Splats, views: Sequence[Posed], advance: Callable[[float], None]) -> list[Camera]:
    """Training moves the cameras, so those that were held out must follow."""
    return locate(splats, [View(view.camera, view.pixels, view.valid) for view in views], _LOCATING_STEPS, advance)


def _target(view: Posed, surface: Surface) -> View:
    agreement = resized(surface.confidence, view.camera.width, view.camera.height)
    confidence = view.valid * (_LEAST_CONFIDENCE + np.float32(1 - _LEAST_CONFIDENCE) * agreement)
    return View(view.camera, view.pixels, confidence, surface.nearness, np.maximum(surface.confidence, _LEAST_TRUST))
