"""The cameras of one continuous shot, and whether they can be believed."""

from collections.abc import Sequence

import cv2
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
_LEAST_PARALLAX = 0.8 * PIXEL
_LEAST_RELIEF = (1.2 * PIXEL, 2.5 * PIXEL)  # for a slight and a strong zoom, under which tracks slip
_MOST_UNEXPLAINED = 0.3  # of what a turn on the spot leaves
_LEAST_TRAVEL = 0.04  # of the distance to the nearest things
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
    job.figures["track_error_pixels"] = drift = round(fit.typical_error() / PIXEL, 2)
    allowed = np.clip(_MOST_UNEXPLAINED * turn.typical_error(70), 1.5 * PIXEL, 2 * _LOOSE)
    if fit.typical_error() > _LOOSE or fit.typical_error(70) > allowed:
        job.warn(
            "The frames do not agree on one rigid scene: things move, or the lens zooms. Expect blur and wrong shapes."
        )
    if has_depth and (doubt := _doubt(tracks, fit, turn)):
        job.warn(doubt)
    motion, numbers = (fit if has_depth else turn).motion, np.array([frame.number for frame in frames])
    lenses = np.tile((motion.focal, 0), (len(frames), 1))
    return Solution(numbers, motion.poses, lenses, *_landmarks(tracks, fit, numbers), has_depth, drift)


def _doubt(tracks: Tracks, fit: Fit, turn: Fit) -> str | None:
    if _relief(tracks) < np.clip(0.1 * turn.typical_error(70), *_LEAST_RELIEF):
        return (
            "There is no parallax: the picture only slides or zooms, or all of it lies in one plane. The result is "
            "flat, not a 3D scene. Move the camera around things at different distances."
        )
    travel = np.linalg.norm(np.ptp(np.linalg.inv(fit.motion.poses)[:, :3, 3], axis=0))
    if travel * np.percentile(fit.nearness, 90) < _LEAST_TRAVEL:
        return "There is almost no parallax: the camera hardly leaves its spot, so the depth is rough. Move it further."
    return None


def _relief(tracks: Tracks) -> float:
    """How far the tracks stray from the motion of one plane, in the stretches of the shot where they do so most."""
    strays, last = [0.0], int(tracks.frame.max())
    for first in range(0, last, last // 12 + 1):
        here = tracks[(tracks.frame == first) & ~tracks.closing]
        later = tracks[np.isin(tracks.track, here.track) & (tracks.frame > first) & ~tracks.closing]
        reached = np.flatnonzero(np.bincount(later.frame) >= max(len(here) // 3, _FEWEST_TRACKS))
        if len(reached):
            there = later[later.frame == reached[-1]]
            before, after = here.place[np.isin(here.track, there.track)] / PIXEL, there.place / PIXEL
            if (plane := cv2.findHomography(before, after, cv2.LMEDS)[0]) is not None:
                misses = np.linalg.norm(cv2.perspectiveTransform(before[None], plane)[0] - after, axis=1)
                strays.append(float(np.percentile(misses, 85)) * PIXEL)
    return float(np.percentile(strays, 80))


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
