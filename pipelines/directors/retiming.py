"""Frames between those of a video."""

import cv2
import numpy as np

from ...contract.arrays import Bytes
from ..scene.footage.flow import flow_between, pixel_grid, sampled


def in_between(frames: Bytes, keys: np.ndarray, count: int) -> Bytes:
    """A whole video from its key frames, by optical flow."""
    video, grid = frames[np.searchsorted(keys, range(count)).clip(0, len(keys) - 1)], pixel_grid(*frames.shape[1:3])
    for first, last, start, end in zip(frames, frames[1:], keys, keys[1:], strict=False):
        onward, back = (colour_flow(first, last), colour_flow(last, first)) if end > start + 1 else (grid, grid)
        for index in range(start + 1, end):
            share = (index - start) / (end - start)
            ends = sampled(first, grid - share * onward), sampled(last, grid - (1 - share) * back)
            video[index] = cv2.addWeighted(ends[0], 1 - share, ends[1], share, 0)
    return video


def colour_flow(first: Bytes, second: Bytes) -> np.ndarray:
    return flow_between(cv2.cvtColor(first, cv2.COLOR_RGB2GRAY), cv2.cvtColor(second, cv2.COLOR_RGB2GRAY), 1)
