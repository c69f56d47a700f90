"""The cameras of unordered photos, by COLMAP."""

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pycolmap

from ....contract.arrays import Ints
from ....presets.footage_qualities import FEW
from ...job import Job
from ...media.video import Frame
from .batches import in_batches
from .features import Features, describe, match_all
from .solution import Solution, landmarks_of
from .sparse import PHOTO_FOCAL, extended, panning_focal

_MOST_SLANTED = 30  # photos that are matched again, more thoroughly, if some are left out


def solve_photos(frames: Sequence[Frame], focal: float | None, seed: int, job: Job) -> Solution | None:
    """The largest group of photos that features tie together, if there is one."""
    pycolmap.logging.minloglevel = 3
    pycolmap.set_random_seed(seed)
    solution, places = None, {}
    for slanted in [True] if len(frames) < FEW else [False, True] if len(frames) <= _MOST_SLANTED else [False]:
        describing = partial(describe, slanted=slanted)
        features = list(
            in_batches(describing, [frame.pixels for frame in frames], lambda done: job.advance(0.3 * done))
        )
        matches = match_all(features, lambda done: job.advance(0.3 + 0.3 * done))
        places = {
            (a, b): np.c_[features[a].places[at[:, 0]], features[b].places[at[:, 1]]] for (a, b), at in matches.items()
        }
        if turning := panning_focal(frames, places):
            return extended(None, frames, places, focal or turning, seed, job)
        solution = mapped(frames, features, matches, focal, seed, job)
        if solution is not None and len(solution.numbers) == len(frames):
            return solution
    if solution is not None and len(solution.numbers) >= FEW:
        return solution
    return extended(solution, frames, places, focal, seed, job)


def mapped(
    frames: Sequence[Frame],
    features: Sequence[Features],
    matches: dict[tuple[int, int], Ints],
    focal: float | None,
    seed: int,
    job: Job,
) -> Solution | None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with pycolmap.Database.open(folder / "database") as database:
            _write_photos(database, frames, features, focal)
            _write_matches(database, features, matches, seed, job)
        arguments = folder / "database", folder, folder, _mapping(len(frames), focal is None, seed)
        models = _patiently(pycolmap.incremental_mapping, arguments, lambda: job.advance(0.8)).values()
    return _solution(max(models, key=lambda model: model.num_reg_images())) if models else None


def _write_photos(database: Any, frames: Sequence[Frame], features: Sequence[Features], focal: float | None) -> None:
    """Their ids count from 1. Photos of one size and stated focal length share a lens."""
    lenses: dict[tuple[int, int, float | None], int] = {}
    for frame, own in zip(frames, features, strict=True):
        (height, width), known = frame.pixels.shape[:2], focal or frame.focal
        if (height, width, known) not in lenses:
            values = (known or PHOTO_FOCAL) * max(width, height), width / 2, height / 2, 0
            lens = pycolmap.Camera(model="SIMPLE_RADIAL", width=width, height=height, params=values)
            lens.has_prior_focal_length = known is not None or len(frames) < FEW  # one pair tells it badly
            lenses[height, width, known] = database.write_camera(lens)
        image = database.write_image(pycolmap.Image(name=f"{frame.number:06}", camera_id=lenses[height, width, known]))
        database.write_keypoints(image, own.places)


def _write_matches(
    database: Any, features: Sequence[Features], matches: dict[tuple[int, int], Ints], seed: int, job: Job
) -> None:
    checks = pycolmap.TwoViewGeometryOptions(detect_watermark=False)
    checks.ransac.random_seed, checks.ransac.max_error, checks.ransac.max_num_trials = seed, 3, 4000
    lenses = [database.read_camera(database.read_image(at + 1).camera_id) for at in range(len(features))]

    def verified(pair: tuple[int, int]) -> Any:
        (a, b), found = pair, matches[pair].astype(np.uint32)
        sides = lenses[a], features[a].places.astype(float), lenses[b], features[b].places.astype(float)
        return pycolmap.estimate_two_view_geometry(*sides, found, checks)  # type: ignore[arg-type]

    for (a, b), geometry in zip(matches, in_batches(verified, list(matches), lambda _: job.advance(0.7)), strict=True):
        database.write_two_view_geometry(a + 1, b + 1, geometry)


def _mapping(photos: int, refine_focal: bool, seed: int) -> Any:
    """On one thread, which is as fast at these sizes, and gives the same result each time."""
    options = pycolmap.IncrementalPipelineOptions(
        min_model_size=2, extract_colors=False, num_threads=1, random_seed=seed
    )
    options.ba_refine_focal_length = options.mapper.abs_pose_refine_focal_length = refine_focal and photos > 2
    options.ba_refine_extra_params = options.mapper.abs_pose_refine_extra_params = photos >= FEW
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.5
    options.ba_global_max_refinements = 2
    options.ba_local_max_refinements = 1
    options.ba_local_function_tolerance = options.ba_global_function_tolerance = 1e-5
    options.mapper.init_min_num_inliers, options.mapper.abs_pose_min_num_inliers = 60, 15
    options.triangulation.ignore_two_view_tracks = False
    return options


def _patiently(step: Callable[..., Any], arguments: tuple[Any, ...], waiting: Callable[[], None]) -> Any:
    """Runs a step of COLMAP, and stops it if `waiting` raises."""
    token = pycolmap.CancellationToken()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(step, *arguments, cancellation_token=token)
        try:
            while wait([running], 0.25).not_done:
                waiting()
        finally:
            token.cancel()
        return running.result()


def _solution(model: Any) -> Solution:
    images = sorted((image for image in model.images.values() if image.has_pose), key=lambda image: image.name)
    numbers = np.array([int(image.name) for image in images])
    poses = np.array([np.r_[image.cam_from_world().matrix(), [[0, 0, 0, 1]]] for image in images])
    lenses = [(each.params[0] / max(each.width, each.height), each.params[3]) for each in (i.camera for i in images)]
    points = [
        np.reshape([(*model.points3D[seen.point3D_id].xyz, 1) for seen in image.get_observation_points2D()], (-1, 4))
        for image in images
    ]
    local = np.concatenate([each @ pose.T for each, pose in zip(points, poses, strict=True)])
    return Solution(numbers, poses, np.array(lenses), np.repeat(numbers, list(map(len, points))), landmarks_of(local))
