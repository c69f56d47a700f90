"""From a depth estimate to the scene's shape: its range of depth, its sky, and its flat, level ground."""

from dataclasses import dataclass

import cv2
import numpy as np

from ....contract.arrays import Floats, Mask
from ....contract.cameras import Camera
from ...models.depth import DepthEstimate
from .layer import ray_slopes
from .planing import planed
from .straightening import straightened

FARTHEST = 0.03  # nearness
_NEAREST = 2.3  # what is nearer than this flies past during a move, and shows every flaw
_MOST_RELIEF = 0.94
_LEAST_GROUND = 0.03  # of the picture
_BLANK = 0.02  # in sRGB: a plain backdrop might as well be a wall as a floor
_LEAST_ROLL, _MOST_ROLL, _MOST_PITCH = np.radians([4, 25, 65])


@dataclass(frozen=True, eq=False)
class Relief:
    nearness: Floats  # with the subject at 1
    ground: Floats  # probability
    pose: Floats  # (4, 4), from the camera's axes to a level world whose ground, if there is one, is y = 0

    def floor(self, lens: Camera) -> Floats:
        """The nearness of y = 0 at each pixel, which is negative above the horizon. Zero where there is no ground."""
        a, b, c = self.pose[1, :3] / -self.pose[1, 3] if self.pose[1, 3] else np.zeros(3)
        across, down = ray_slopes(lens)
        return (a * across + b * down + c).astype(np.float32)


def shape_relief(
    estimate: DepthEstimate, colours: Floats, lens: Camera, solid: Mask, strength: float, exact: bool
) -> Relief:
    """Only scale and shift are applied to nearness, since anything else would bend planes. `exact` keeps its shape."""
    nearness = estimate.nearness if exact else estimate.nearness * (1 - _step(estimate.sky, 0.5, 0.9))
    subject, nearest = np.maximum(np.percentile(nearness[solid], (75, 98)), 1e-3)
    gain = strength * min(_MOST_RELIEF, (_NEAREST - 1) / max(nearest / subject - 1, 1e-3))
    nearness = 1 + np.float32(gain) * (nearness / np.float32(subject) - 1)
    nearness = FARTHEST + _softly_positive(nearness - FARTHEST, 0.02 if gain < 1 else 0.1)
    if not exact:
        nearness = straightened(planed(nearness.astype(np.float32), colours, estimate.ground), colours)
    limit = max(_NEAREST * strength, _NEAREST) + 0.7
    nearness = np.maximum(limit - _softly_positive(limit - nearness, 0.1), FARTHEST).astype(np.float32)
    blank = np.percentile(abs(colours - np.median(colours[::4, ::4], (0, 1)))[::4, ::4].max(2), 60) < _BLANK
    plane = (
        None
        if blank and estimate.ground.mean() > 0.6
        else _ground_plane(nearness, (estimate.ground > 0.7) & solid, lens)
    )
    if plane is None:
        return Relief(nearness, estimate.ground, np.eye(4))
    flat = nearness if exact else _flattened(nearness, estimate.ground, plane, lens)
    return Relief(flat, estimate.ground, _level_pose(plane))


def _step(values: Floats, low: float, high: float) -> Floats:
    share = ((values - low) / (high - low)).clip(0, 1)
    return share * share * (3 - 2 * share)


def _softly_positive(values: Floats, softness: float) -> Floats:
    return softness * np.logaddexp(0, values / softness)


def _ground_plane(nearness: Floats, ground: Mask, lens: Camera) -> Floats | None:
    """(a, b, c) with nearness = a x/z + b y/z + c: the downward normal over the camera's height."""
    if ground.mean() < _LEAST_GROUND:
        return None
    across, down = np.broadcast_arrays(*ray_slopes(lens))
    rays, values = np.c_[across[ground], down[ground], np.ones(ground.sum())][::3], nearness[ground][::3]
    plane = _robust_fit(rays, values)
    roll = abs(np.arctan2(plane[0], plane[1]))
    if not _LEAST_ROLL < roll < _MOST_ROLL:  # a small roll is noise; a large one, a slope
        plane = np.r_[0, _robust_fit(rays[:, 1:], values)]
    fits = np.median(abs(rays @ plane - values) / values) < 0.12
    return plane if fits and plane[1] > 0 and abs(np.arctan2(plane[2], plane[1])) < _MOST_PITCH else None


def _robust_fit(terms: Floats, values: Floats) -> Floats:
    weights, solution = np.ones(len(values)), np.zeros(terms.shape[1])
    for width in (0.3, 0.15, 0.08, 0.04, 0.03, 0.03):
        solution = np.linalg.lstsq((terms.T * weights) @ terms, (terms.T * weights) @ values, rcond=None)[0]
        weights = 1 / (1 + ((terms @ solution - values) / (width * (values + 0.3))) ** 2) ** 2
    return solution


def _flattened(nearness: Floats, ground: Floats, plane: Floats, lens: Camera) -> Floats:
    """Takes the ground's gentle waves out. What stands on it moves with it, so that no seam opens at its feet."""
    across, down = ray_slopes(lens)
    error = (plane[0] * across + plane[1] * down + plane[2] - nearness).astype(np.float32)
    trust = (_step(ground, 0.5, 0.9) * (1 - _step(abs(error) / (nearness + 0.3), 0.05, 0.12))).astype(np.float32)
    width = 0.015 * max(lens.width, lens.height)
    shift = cv2.GaussianBlur(error * trust, (0, 0), width) / (cv2.GaussianBlur(trust, (0, 0), width) + 0.05)
    return np.maximum(nearness + shift, FARTHEST)


def _level_pose(plane: Floats) -> Floats:
    height = 1 / np.linalg.norm(plane)
    down = plane * height
    right = np.cross(down, (0, 0, 1))
    right /= np.linalg.norm(right)
    pose = np.eye(4)
    pose[:3, :3], pose[1, 3] = (right, down, np.cross(right, down)), -height
    return pose
