"""Takes the shake out of a video whose camera is nearly still."""

from dataclasses import replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from ....contract.arrays import Bytes, Floats
from ....contract.cameras import Camera
from ....contract.errors import InputError
from ..footage.capture import calibration
from .clips import outward

_STILL, _LOOSE = 0.25, 1.0  # pixels
_LEAST_STILL, _LEAST_STEADY = 0.2, 0.3  # of the picture's corners
_MOST_SHAKE = 0.08  # in long sides


def camera_turns(pictures: Bytes, reference: int, lens: Camera) -> Floats:
    """(frames, 3, 3), from the reference frame's axes to each frame's."""
    greys, turns = (
        list(map(_detail, pictures)),
        np.tile(np.eye(3), (len(pictures), 1, 1)),
    )
    corners = cv2.goodFeaturesToTrack(greys[reference], 600, 0.003, max(lens.width, lens.height) / 40)
    if corners is None or _steady_rim(pictures):
        return turns
    starts, shares = corners.reshape(-1, 2), []
    for frame, last, _ in outward(reference, len(pictures)):
        guess = cv2.perspectiveTransform(corners.reshape(-1, 1, 2), _warp(turns[last], lens))
        ends = cv2.calcOpticalFlowPyrLK(
            greys[reference], greys[frame], starts, guess, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
        )[0].reshape(-1, 2)
        if np.mean(np.linalg.norm(ends - starts, axis=1) < _STILL) > _LEAST_STILL:
            shares.append(1.0)
            continue
        turns[frame], share = _turn(starts, ends, lens)
        shares.append(share)
    shake = Rotation.from_matrix(turns).magnitude().max() * lens.fx / max(lens.width, lens.height)
    if shake > _MOST_SHAKE or np.percentile(shares, 20) < _LEAST_STEADY:
        raise InputError(
            "The camera moves or cuts away, and a 4D scene from one video needs one that is still or nearly so.",
            "Turn Animate off for a still scene, or give videos from several fixed cameras.",
        )
    return turns


def steadied(pictures: Bytes, turns: Floats, lens: Camera) -> Bytes:
    """As the reference frame's camera would have seen them."""
    flags, size = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, (lens.width, lens.height)
    warps = (_warp(turn, lens) for turn in turns)
    return np.array(
        [
            cv2.warpPerspective(*each, size, None, flags, cv2.BORDER_REPLICATE)
            for each in zip(pictures, warps, strict=True)
        ]
    )


def turned_camera(camera: Camera, turn: Floats, frame: int, trained: bool) -> Camera:
    return replace(
        camera,
        role="train" if trained else "held-out",
        frame=frame,
        world_to_camera=np.r_[turn @ camera.world_to_camera[:3], [[0, 0, 0, 1]]],
    )


def _detail(pixels: Bytes) -> Bytes:
    """The same at any exposure."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) + np.float32(4)
    return (128 * grey / cv2.GaussianBlur(grey, (0, 0), 8)).clip(0, 255).astype(np.uint8)


def _warp(turn: Floats, lens: Camera) -> Floats:
    return calibration(lens) @ turn @ np.linalg.inv(calibration(lens))


def _turn(starts: Floats, ends: Floats, lens: Camera) -> tuple[Floats, float]:
    """The one that most corners follow, and their share."""
    first, second = (np.c_[each, np.ones(len(each))] @ np.linalg.inv(calibration(lens)).T for each in (starts, ends))
    first, second = (each / np.linalg.norm(each, axis=1, keepdims=True) for each in (first, second))
    misses, turn = np.linalg.norm(ends - starts - np.median(ends - starts, 0), axis=1), np.eye(3)
    for width in (4, 2, 1, 0.5, 0.5):
        left, _, right = np.linalg.svd((second.T / (1 + (misses / width) ** 2) ** 2) @ first)
        turn = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
        misses = lens.fx * np.linalg.norm(first @ turn.T - second, axis=1)
    return turn, float(np.mean(misses < _LOOSE))


def _steady_rim(pictures: Bytes) -> bool:
    """Before a plain backdrop every corner is on the subject, and tells nothing of the camera."""
    rim, (down, across) = np.ones(pictures.shape[1:3], bool), np.array(pictures.shape[1:3]) // 10
    rim[down:-down, across:-across] = False
    return bool(np.percentile([cv2.absdiff(each, pictures[0])[rim] for each in pictures[1:]], 85) <= 2)
