"""The cameras of one continuous shot, and whether they can be believed."""

from collections.abc import Sequence

import numpy as np

from ....contract.arrays import Floats, Ints
from ....contract.errors import InputError
from ...job import Job
from ...media.video import Frame
from .adjustment import PIXEL, Fit, rays
from .motion import find_motion, find_turn
from .selection import still_error
from .solution import Solution, landmarks_of
from .tracks import Tracks, follow

_FEWEST_TRACKS = 12  # from one frame to the next
_LEAST_GAIN = 1.6  # how many times better than a turn on the spot a moving camera must explain the tracks
_LEAST_PARALLAX = 0.35 * PIXEL
_LEAST_TURN = np.radians(1)
_LOOSE = 3.0 * PIXEL


def solve_shot(frames: Sequence[Frame], preset: Floats | None, focal: float | None, job: Job) -> Solution:
    """`preset` holds a world-to-camera pose for each frame, to start from."""
    tracks = follow([frame.pixels for frame in frames], lambda done: job.advance(0.5 * done))
    run = _longest_run(tracks, len(frames))
    if len(run) < min(3, len(frames)):
        raise InputError(
            "The footage has too little texture to follow: it is blank, dark or blurred.",
            "Film something with visible detail, moving slowly.",
        )
    if len(run) < len(frames):
        job.warn(
            f"Only frames {frames[run[0]].number} to {frames[run[-1]].number} were used: "
            "beyond them the picture is too blank or blurred to follow."
        )
        tracks, frames = tracks.between(run[0], run[-1]), frames[run[0] : run[-1] + 1]
        preset = None if preset is None else preset[run] @ np.linalg.inv(preset[run[0]])
    fit = find_motion(tracks, len(frames), preset, focal, lambda done: job.advance(0.5 + 0.45 * done))
    turn = find_turn(tracks[tracks.track % 4 == 0], fit, focal)
    has_depth = turn.typical_error(70) > max(_LEAST_GAIN * fit.typical_error(70), _LEAST_PARALLAX)
    if not has_depth and _widest_turn(turn.motion.poses) < _LEAST_TURN:
        raise still_error()
    job.figures["track_error_pixels"] = round(fit.typical_error() / PIXEL, 2)
    if has_depth and fit.typical_error() > _LOOSE:
        job.warn(
            "The frames do not agree on one rigid scene: things move, or the lens zooms. Expect blur and wrong shapes."
        )
    motion, numbers = (fit if has_depth else turn).motion, np.array([frame.number for frame in frames])
    lenses = np.tile((motion.focal, 0), (len(frames), 1))
    return Solution(numbers, motion.poses, lenses, *_landmarks(tracks, fit, numbers), has_depth)


def _longest_run(tracks: Tracks, frames: int) -> Ints:
    """The most frames in a row that tracks tie together."""
    steps = (np.diff(tracks.track) == 0) & (np.diff(tracks.frame) == 1)
    ties = np.bincount(tracks.frame[1:][steps], minlength=frames)
    return max(np.split(np.arange(frames), np.flatnonzero(ties < _FEWEST_TRACKS)), key=len)


def _widest_turn(poses: Floats) -> float:
    cosines = (np.einsum("nij,ij->n", poses[:, :3, :3], poses[0, :3, :3]) - 1) / 2
    return float(np.arccos(cosines.min().clip(-1, 1)))


def _landmarks(tracks: Tracks, fit: Fit, numbers: Ints) -> tuple[Ints, Floats]:
    """Each sighting of the tracks that fit well."""
    anchors, lengths, poses = tracks.anchors, np.diff(tracks.starts), fit.motion.poses
    points = np.c_[rays(tracks.place[anchors], fit.motion.focal), np.repeat(fit.nearness, lengths)]
    world = np.einsum("nij,nj->ni", np.linalg.inv(poses)[tracks.frame[anchors]], points)
    local = np.einsum("nij,nj->ni", poses[tracks.frame], world)
    worst = np.repeat(np.maximum.reduceat(fit.errors, tracks.starts[:-1]), lengths)
    sound = (worst < max(_LOOSE, np.percentile(worst, 60))) & (local[:, 2] > 0)
    return numbers[tracks.frame[sound]], landmarks_of(local[sound])
