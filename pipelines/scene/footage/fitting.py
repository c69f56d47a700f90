"""Trains a scene's splats on its views."""

from dataclasses import replace

import numpy as np

from ....contract.splats import Splats
from ....presets.footage_qualities import FootageQuality
from ...job import Job
from ...media.pictures import resized
from ...splats.training import ExtraLoss, Schedule, Trained, locate, train
from ...splats.views import View
from ...threads import side_by_side
from .capture import Posed
from .layout import Layout, trained_on
from .patching import patches
from .raised_views import raised_view
from .surfaces import Surface

_LEAST_CONFIDENCE = 0.6  # of a pixel's colour where the views do not agree on its depth
_LEAST_TRUST = 0.7  # in a depth that was not measured
_TRAINED_SHARE = 0.95  # of the budget; the rest is for patches
_LOCATING_STEPS = 20
_RAISED_EVERY = 2
_DRIFTS = (0.4, 1.2)  # at which raised views start to count, and count in full; a real camera stays below the first
_KNOBS = {
    "pose_pixels": 0.6,
    "fading": 0.003,
    "exposure_rate": 0.001,
    "nearness_weight": 1.0,
    "coarse": 0.4,
    "encore": 0.1,
}


def fit_scene(layout: Layout, quality: FootageQuality, seed: int, job: Job) -> Trained:
    """The first view is the input picture's own, and gets most turns."""
    used, held = trained_on(layout.views), [view for view in layout.views if view.camera.role == "held-out"]
    targets = [_target(view, surface) for view, surface in zip(used, layout.surfaces, strict=True)]
    targets[0] = replace(targets[0], confidence=used[0].valid, share=1 + len(used) // 16, anchored=True)
    if (weight := float(np.interp(layout.drift, _DRIFTS, (0, 1)))) > 0:
        every = range(0, len(used), _RAISED_EVERY)
        targets += side_by_side(lambda at: raised_view(used[at], layout.surfaces[at], layout.start, weight), every)
    schedule = Schedule(quality.steps, int(_TRAINED_SHARE * quality.splats), degree=quality.degree, **_KNOBS)
    schedule = schedule if layout.path else replace(schedule, pose_pixels=0)
    with job.stage("Training"):
        extra_loss = _perceptual_loss(seed, job) if quality.perceptual else None
        splats, refined = train(layout.start, targets, schedule, seed, job.advance, extra_loss, room=layout.room)
    located = [view.camera for view in held]
    if layout.path:
        with job.stage("Checking"):
            spare = quality.splats - len(splats)
            splats = Splats.joined(
                [splats, patches(splats, layout.path, layout.surfaces, layout.room, spare, job.advance)]
            )
            # Training moves the cameras, so those that were held out must follow.
            unseen = [View(view.camera, view.pixels, view.valid) for view in held]
            located = locate(splats, unseen, _LOCATING_STEPS, job.advance)
    return Trained(splats, [(refined if view.camera.role == "train" else located).pop(0) for view in layout.views])


def _perceptual_loss(seed: int, job: Job) -> ExtraLoss:
    from ...splats.perceptual import PerceptualLoss

    return PerceptualLoss(job.weights("features"), seed)


def _target(view: Posed, surface: Surface) -> View:
    agreement = resized(surface.confidence, view.camera.width, view.camera.height)
    confidence = view.valid * (_LEAST_CONFIDENCE + np.float32(1 - _LEAST_CONFIDENCE) * agreement)
    return View(view.camera, view.pixels, confidence, surface.nearness, np.maximum(surface.confidence, _LEAST_TRUST))
