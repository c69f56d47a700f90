"""A video or photos to a scene."""

from dataclasses import replace
from typing import Any

import numpy as np

from ....contract.errors import InputError
from ....contract.scene_request import SUBJECT_DEPTH, SceneRequest
from ....contract.splats import Splats
from ....presets.footage_qualities import FootageQuality, footage_qualities
from ...job import Job
from ..scene import Scene
from .capture import Posed, in_world
from .fitting import fit_splats, located
from .ground import find_level
from .patching import patches
from .path import path_through, preset_errors
from .posing import find_cameras
from .prior import guess_depths
from .room import room_around
from .seeding import sample_surfaces, seed_splats, solid_points
from .surfaces import Surface, cleared, measure_surfaces


def reconstruct(request: SceneRequest, job: Job) -> Scene:
    quality, random = _quality(request), np.random.default_rng(request.seed)
    job.expect({"Reading": 2, "Cameras": 3, "Depth": 3, "Training": quality.steps / 70, "Checking": 1, "Saving": 0.5})
    capture = find_cameras(request, quality, job)
    views = _at_scale(capture.views)
    used = [view for view in views if view.camera.role == "train"]
    if len(used) < 2:
        raise InputError("Fewer than two pictures are left to train on.", "Use more frames, or hold fewer out.")
    with job.stage("Depth"):
        pictures = [view.pixels for view in used]
        guesses = guess_depths(pictures, quality.prior_tokens, job, 0, 0.7) if quality.prior_tokens else None
        surfaces = measure_surfaces(used, quality.depth_size, guesses, job.advance)
        views, surfaces = _levelled(views, surfaces, random, job)
        used = [view for view in views if view.camera.role == "train"]
        path = path_through([view.camera for view in views], capture.times)
        room = room_around(views, path, solid_points(used, surfaces, random))
        surfaces = cleared(surfaces, room)
        samples = sample_surfaces(used, surfaces, 3 * quality.splats, random)
        start = seed_splats(samples, surfaces, quality.splats // 2, random)
    with job.stage("Training"):
        splats, refined = fit_splats(start, used, surfaces, room, quality, request.seed, job.advance)
    with job.stage("Checking"):
        spare = quality.splats - len(splats)
        splats = Splats.joined([splats, patches(splats, path, surfaces, room, spare, job.advance)])
        held = located(splats, [view for view in views if view.camera.role == "held-out"], job.advance)
    cameras = [(refined if view.camera.role == "train" else held).pop(0) for view in views]
    job.figures |= {"splats": len(splats), "posed": len(cameras)}
    if capture.preset is not None:
        job.figures |= preset_errors(cameras, capture.preset)
    return Scene(splats, [replace(cameras[0], role="source"), *cameras, *path_through(cameras, capture.times)])


def _quality(request: SceneRequest) -> FootageQuality:
    quality = footage_qualities()[request.quality]
    return replace(quality, size=request.size or quality.size, splats=request.splats or quality.splats)


def _at_scale(views: list[Posed]) -> list[Posed]:
    """With the subject, the nearest quarter of what is seen, at `SUBJECT_DEPTH`."""
    scale = SUBJECT_DEPTH * np.percentile(np.concatenate([view.landmarks[:, 2] for view in views]), 75)
    return [
        Posed(in_world(view.camera, np.eye(3), np.zeros(3), scale), view.pixels, view.landmarks / (1, 1, scale))
        for view in views
    ]


def _levelled(
    views: list[Posed], surfaces: list[Surface], random: np.random.Generator, job: Job
) -> tuple[list[Posed], list[Surface]]:
    samples = sample_surfaces([view for view in views if view.camera.role == "train"], surfaces, 12_000, random)
    level = find_level([view.camera for view in views], samples.points[samples.confidence > 0], random)
    job.figures["levelled_by"] = "ground" if level.has_ground else "cameras"

    def moved(each: Any) -> Any:
        return replace(each, camera=in_world(each.camera, level.turn, level.origin, 1))

    return list(map(moved, views)), list(map(moved, surfaces))
