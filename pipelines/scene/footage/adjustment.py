"""Bundle adjustment in inverse depth, so that the sky, a pan and a slow start are all ordinary cases.

A track's point lies on the ray of its first sighting, and has one unknown: its nearness (1 / depth) in that frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from ....contract.arrays import Floats, Ints
from ...kernels import kernel
from .skyline import row_offsets, solve
from .tracks import TRACKING_SIZE, Tracks

PIXEL = 1 / TRACKING_SIZE
_LOST = 100 * PIXEL  # the error of a point that lies behind its camera
_FOCAL_DOUBT = 0.3  # in log focal length: the guess holds where the motion says nothing, as in a straight move


@dataclass(frozen=True, eq=False)
class Motion:
    poses: Floats  # (frames, 4, 4), world to camera
    focal: float  # over the long side


class Fit(NamedTuple):
    motion: Motion
    nearness: Floats  # one a track
    errors: Floats  # one a sighting, over the long side; zero for anchors

    def cost(self, tolerance: float) -> float:
        return float(np.log1p((self.errors / tolerance) ** 2).sum())

    def typical_error(self, percentile: float = 50) -> float:
        errors = self.errors[self.errors > 0]
        return float(np.percentile(errors, percentile)) if len(errors) else 0.0


def adjust(
    tracks: Tracks,
    motion: Motion,
    tolerances: tuple[float, ...],
    focal_guess: float | None = None,
    moving: slice = slice(1, None),
    shifting: bool = True,
) -> Fit:
    """One step of Levenberg-Marquardt for each tolerance, the scale of a Cauchy loss in pixels.

    The focal length is refined only if there is a guess to tie it to. Without `shifting`, cameras only turn.
    """
    starts, size = tracks.starts, 6 * len(motion.poses) + 1
    free = np.zeros(size, bool)
    free[:-1].reshape(-1, 6)[moving, : 6 if shifting else 3] = True
    free[-1] = focal_guess is not None
    firsts = _first_columns(tracks, len(motion.poses))
    offsets = row_offsets(firsts)
    diagonal = offsets + np.arange(size)
    couplings, points = np.empty((len(tracks), 6)), np.empty((len(starts) - 1, 3))

    def measured(motion: Motion, nearness: Floats, tolerance: float, matrix: Floats, pull: Floats) -> Fit:
        errors, state = np.zeros(len(tracks)), (motion.poses, motion.focal, nearness, tolerance)
        _linearise(starts, tracks.frame, tracks.place, *state, errors, couplings, points, matrix, offsets, pull)
        return Fit(motion, nearness, errors)

    def cost(fit: Fit, tolerance: float) -> float:
        return fit.cost(tolerance) + (np.log(fit.motion.focal / (focal_guess or fit.motion.focal)) / _FOCAL_DOUBT) ** 2

    nothing = np.empty(0), np.empty(0)
    fit, damping = measured(motion, triangulated(tracks, motion), 1.0, *nothing), 1e-4
    for tolerance in np.multiply(tolerances, PIXEL):
        matrix, pull = np.zeros(diagonal[-1] + 1), np.zeros(size)
        measured(fit.motion, fit.nearness, tolerance, matrix, pull)
        if focal_guess:
            matrix[-1] += (tolerance / _FOCAL_DOUBT) ** 2
            pull[-1] -= (tolerance / _FOCAL_DOUBT) ** 2 * np.log(fit.motion.focal / focal_guess)
        for _ in range(4):
            damped, step = matrix.copy(), pull.copy()
            damped[diagonal] += np.where(free, damping * abs(matrix[diagonal]) + 1e-9, 1e30)
            step = np.where(free & solve(damped, firsts, offsets, step), step, 0)
            shared = np.add.reduceat((couplings * step[:-1].reshape(-1, 6)[tracks.frame]).sum(1), starts[:-1])
            nearness = fit.nearness + (points[:, 1] - shared - points[:, 2] * step[-1]) / points[:, 0]
            trial = measured(_moved(fit.motion, step), np.maximum(nearness, 0), tolerance, *nothing)
            if cost(trial, tolerance) < cost(fit, tolerance):
                fit, damping = trial, max(damping / 10, 1e-7)
                break
            damping = min(damping * 20, 1e3)
    return fit


def rays(places: Floats, focal: float) -> Floats:
    return np.c_[places / focal, np.ones(len(places))]


def triangulated(tracks: Tracks, motion: Motion) -> Floats:
    """Each track's nearness, by linear least squares."""
    anchors, starts, (turns, shifts) = tracks.anchors, tracks.starts[:-1], np.split(motion.poses[:, :3], [3], 2)
    centres = -(shifts.swapaxes(1, 2) @ turns)[:, 0]
    directions = np.einsum("nij,ni->nj", turns[tracks.frame], rays(tracks.place, motion.focal))
    turned = np.cross(directions, directions[anchors])
    swept = np.cross(directions, centres[tracks.frame] - centres[tracks.frame[anchors]])
    agreement, size = np.add.reduceat((turned * swept).sum(1), starts), np.add.reduceat((swept**2).sum(1), starts)
    return np.maximum(agreement / (size + 1e-8), 0)


def _first_columns(tracks: Tracks, frames: int) -> Ints:
    """For each unknown, the first that shares a track with it. The focal length, last, shares with all."""
    starts, earliest = tracks.starts, np.maximum(np.arange(frames) - 1, 0)
    np.minimum.at(earliest, tracks.frame, np.repeat(np.minimum.reduceat(tracks.frame, starts[:-1]), np.diff(starts)))
    return np.append(np.repeat(6 * earliest, 6), 0)


def _moved(motion: Motion, step: Floats) -> Motion:
    twists, changes = step[:-1].reshape(-1, 6), np.tile(np.eye(4), (len(motion.poses), 1, 1))
    changes[:, :3, :3], changes[:, :3, 3] = Rotation.from_rotvec(twists[:, :3]).as_matrix(), twists[:, 3:]
    return Motion(changes @ motion.poses, motion.focal * float(np.exp(np.clip(step[-1], -0.3, 0.3))))


@kernel
def _linearise(
    starts: Ints,
    frames: Ints,
    places: Floats,
    poses: Floats,
    focal: float,
    nearness: Floats,
    tolerance: float,
    errors: Floats,
    couplings: Floats,
    points: Floats,
    matrix: Floats,
    offsets: Ints,
    pull: Floats,
) -> None:
    """Fills `errors` and, if there is room for them, the normal equations with the points eliminated.

    A point's row of `points` holds its curvature, its pull and its coupling to the focal length. `couplings` holds
    its coupling to the turn and shift of each camera that sees it.
    """
    relative, slopes, columns, last = np.empty((3, 4)), np.empty(13), np.empty(13, np.int64), len(pull) - 1
    for track in range(len(nearness)):
        first, near = starts[track], nearness[track]
        anchor, x, y = frames[first], places[first, 0] / focal, places[first, 1] / focal
        curvature, own_pull, focal_coupling = 1e-7, 0.0, 0.0
        if len(pull):
            for seen in range(first, starts[track + 1]):
                for part in range(6):
                    couplings[seen, part] = 0
        for seen in range(first + 1, starts[track + 1]):
            _relative_pose(poses[anchor], poses[frames[seen]], relative)
            px = relative[0, 0] * x + relative[0, 1] * y + relative[0, 2] + relative[0, 3] * near
            py = relative[1, 0] * x + relative[1, 1] * y + relative[1, 2] + relative[1, 3] * near
            pz = relative[2, 0] * x + relative[2, 1] * y + relative[2, 2] + relative[2, 3] * near
            if pz < 0.05:
                errors[seen] = _LOST
                continue
            misses = places[seen, 0] - focal * px / pz, places[seen, 1] - focal * py / pz
            errors[seen] = np.sqrt(misses[0] ** 2 + misses[1] ** 2)
            weight = 1 / (1 + (errors[seen] / tolerance) ** 2)
            for axis in range(2 if len(pull) else 0):
                # (a, b, c) is the place's gradient by the point in this camera, and (d, e, f) in the anchor's.
                place = focal * (py if axis else px) / pz
                a, b, c = (1 - axis) * focal / pz, axis * focal / pz, -place / pz
                d = a * relative[0, 0] + b * relative[1, 0] + c * relative[2, 0]
                e = a * relative[0, 1] + b * relative[1, 1] + c * relative[2, 1]
                f = a * relative[0, 2] + b * relative[1, 2] + c * relative[2, 2]
                by_near = a * relative[0, 3] + b * relative[1, 3] + c * relative[2, 3]
                by_own = py * c - pz * b, pz * a - px * c, px * b - py * a, a * near, b * near, c * near
                by_anchor = e - y * f, x * f - d, y * d - x * e, -d * near, -e * near, -f * near
                for part in range(6):
                    slopes[part], columns[part] = by_own[part], 6 * frames[seen] + part
                    slopes[6 + part], columns[6 + part] = by_anchor[part], 6 * anchor + part
                    couplings[seen, part] += weight * by_near * by_own[part]
                    couplings[first, part] += weight * by_near * by_anchor[part]
                slopes[12], columns[12] = place - d * x - e * y, last
                curvature += weight * by_near * by_near
                own_pull += weight * by_near * misses[axis]
                focal_coupling += weight * by_near * slopes[12]
                _accumulate(slopes, columns, weight, misses[axis], matrix, offsets, pull)
        if len(pull):
            if near == 0 and own_pull < 0:  # held at infinity
                curvature = 1e12
            points[track, 0], points[track, 1], points[track, 2] = curvature, own_pull, focal_coupling
            _eliminate(frames[first : starts[track + 1]], couplings[first:], points[track], matrix, offsets, pull)


@kernel
def _relative_pose(source: Floats, target: Floats, relative: Floats) -> None:
    for row in range(3):
        relative[row, 3] = target[row, 3]
        for column in range(3):
            relative[row, column] = 0
            for inner in range(3):
                relative[row, column] += target[row, inner] * source[column, inner]
            relative[row, 3] -= relative[row, column] * source[column, 3]


@kernel
def _accumulate(
    slopes: Floats, columns: Ints, weight: float, miss: float, matrix: Floats, offsets: Ints, pull: Floats
) -> None:
    for row in range(13):
        pull[columns[row]] += weight * slopes[row] * miss
        for column in range(13):
            if columns[column] <= columns[row]:
                matrix[np.uint64(offsets[columns[row]] + columns[column])] += weight * slopes[row] * slopes[column]


@kernel
def _eliminate(frames: Ints, couplings: Floats, point: Floats, matrix: Floats, offsets: Ints, pull: Floats) -> None:
    """Takes one point's Schur complement."""
    last = len(pull) - 1
    matrix[offsets[last] + last] -= point[2] * point[2] / point[0]
    pull[last] -= point[2] * point[1] / point[0]
    for seen in range(len(frames)):
        for part in range(6):
            row, share = 6 * frames[seen] + part, couplings[seen, part] / point[0]
            pull[row] -= share * point[1]
            matrix[offsets[last] + row] -= share * point[2]
            for other in range(len(frames)):
                for column in range(min(row + 1 - 6 * frames[other], 6)):
                    matrix[np.uint64(offsets[row] + 6 * frames[other] + column)] -= share * couplings[other, column]
