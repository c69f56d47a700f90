"""Brings part of a video to a clip's size and length."""

from collections.abc import Sequence

import cv2
import numpy as np

from ....contract.arrays import Bytes
from ....contract.errors import InputError
from ...media.video import Video
from ...scene.footage.bars import bar_shares, without_bars
from ..retiming import in_between


def clock_of(video: Video) -> np.ndarray:
    """Each frame's time."""
    clock = np.array([frame.seconds for frame in video.thumbnails(16)])
    if len(clock) < 3:
        raise InputError(f"{video.path} has fewer than three frames.", "Use a longer video.")
    return clock


def evenly_timed(clock: np.ndarray, start: float, end: float, count: int) -> list[int]:
    """The numbers of at most so many frames."""
    return np.unique(
        np.interp(np.linspace(start, end, count), clock, np.arange(len(clock))).round().astype(int)
    ).tolist()


def fitted_clip(video: Video, numbers: Sequence[int], frames: int, width: int, height: int) -> Bytes:
    """The middle of the picture, without its bars and never stretched. Missing frames are made by optical flow."""
    read = list(video.frames(3 * max(width, height), numbers))
    bars = bar_shares(read)
    keys = np.array([_filling(without_bars(frame, bars).pixels, width, height) for frame in read])
    return in_between(keys, np.linspace(0, frames - 1, len(keys)).round().astype(int), frames)


def _filling(pixels: Bytes, width: int, height: int) -> Bytes:
    scale = min(pixels.shape[1] / width, pixels.shape[0] / height)
    rows, columns = round(scale * height), round(scale * width)
    top, left = (pixels.shape[0] - rows) // 2, (pixels.shape[1] - columns) // 2
    method = cv2.INTER_AREA if scale >= 1 else cv2.INTER_CUBIC
    return cv2.resize(pixels[top : top + rows, left : left + columns], (width, height), interpolation=method)
