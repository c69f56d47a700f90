"""The cameras of unordered photos, by COLMAP."""

import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import combinations
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pycolmap

from ...job import Job
from ...media.video import Frame
from ...threads import THREADS
from .motion import USUAL_FOCAL
from .solution import Solution, landmarks_of

_MOST_FEATURES = 4000


def solve_photos(frames: Sequence[Frame], focal: float | None, seed: int, job: Job) -> Solution | None:
    """The largest group of photos that features tie together, if there is one."""
    pycolmap.logging.minloglevel = 3
    pycolmap.set_random_seed(seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _extract(folder, frames, focal, job)
        _match(folder, frames, seed, job)
        models = _map(folder, focal is None, seed, job)
    return _solution(max(models, key=lambda model: model.num_reg_images())) if models else None


def _extract(folder: Path, frames: Sequence[Frame], focal: float | None, job: Job) -> None:
    """Photos of one size and stated focal length share a lens."""
    lenses: dict[tuple[int, int, float], list[str]] = {}
    for frame in frames:
        grey = cv2.cvtColor(frame.pixels, cv2.COLOR_RGB2GRAY)
        (folder / _name(frame)).write_bytes(cv2.imencode(".bmp", grey)[1].tobytes())
        lenses.setdefault((*grey.shape, focal or frame.focal or 0.0), []).append(_name(frame))
    options = pycolmap.FeatureExtractionOptions(num_threads=THREADS)
    options.sift.max_num_features = _MOST_FEATURES
    for (height, width, known), names in lenses.items():
        reader = pycolmap.ImageReaderOptions(default_focal_length_factor=USUAL_FOCAL)
        if known:
            reader.camera_params = f"{known * max(width, height)},{width / 2},{height / 2},0"
        arguments = folder / "database", folder, names, pycolmap.CameraMode.SINGLE, reader, options
        _patiently(pycolmap.extract_features, arguments, lambda: job.advance(0.1))


def _match(folder: Path, frames: Sequence[Frame], seed: int, job: Job) -> None:
    (folder / "pairs").write_text("".join(f"{_name(a)} {_name(b)}\n" for a, b in combinations(frames, 2)))
    checks = pycolmap.TwoViewGeometryOptions()
    checks.ransac.random_seed = seed
    pairs = pycolmap.ImportedPairingOptions(match_list_path=folder / "pairs")
    arguments = folder / "database", pycolmap.FeatureMatchingOptions(num_threads=THREADS), pairs, checks
    _patiently(pycolmap.match_image_pairs, arguments, lambda: job.advance(0.4))


def _map(folder: Path, refine_focal: bool, seed: int, job: Job) -> list[Any]:
    options = pycolmap.IncrementalPipelineOptions(
        min_model_size=2, extract_colors=False, num_threads=THREADS, random_seed=seed
    )
    options.ba_refine_focal_length = options.mapper.abs_pose_refine_focal_length = refine_focal
    options.ba_global_frames_ratio = options.ba_global_points_ratio = 1.5
    arguments = folder / "database", folder, folder, options
    return list(_patiently(pycolmap.incremental_mapping, arguments, lambda: job.advance(0.7)).values())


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


def _name(frame: Frame) -> str:
    return f"{frame.number:06}.bmp"


def _solution(model: Any) -> Solution:
    images = sorted((image for image in model.images.values() if image.has_pose), key=lambda image: image.name)
    numbers = np.array([int(Path(image.name).stem) for image in images])
    poses = np.array([np.r_[image.cam_from_world().matrix(), [[0, 0, 0, 1]]] for image in images])
    lenses = [(each.params[0] / max(each.width, each.height), each.params[3]) for each in (i.camera for i in images)]
    points = [
        np.reshape([(*model.points3D[seen.point3D_id].xyz, 1) for seen in image.get_observation_points2D()], (-1, 4))
        for image in images
    ]
    local = np.concatenate([each @ pose.T for each, pose in zip(points, poses, strict=True)])
    return Solution(numbers, poses, np.array(lenses), np.repeat(numbers, list(map(len, points))), landmarks_of(local))
