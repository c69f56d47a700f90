"""Dense optical flow between grey pictures."""

from functools import lru_cache

import cv2
import numpy as np

from ....contract.arrays import Bytes, Floats

_LONGEST_ROW = 32_000  # that OpenCV can sample


def flow_between(first: Bytes, second: Bytes, finest_level: int, smoothing: int = 5) -> Floats:
    """(height, width, 2): where each pixel of `first` goes, found down to a size halved `finest_level` times."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(finest_level)
    search.setGradientDescentIterations(12)
    search.setVariationalRefinementIterations(smoothing)
    return search.calc(first, second, None)  # type: ignore[call-overload]


@lru_cache(4)
def pixel_grid(height: int, width: int) -> Floats:
    """(height, width, 2): each pixel's column and row."""
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))


def sampled(values: Floats, places: Floats) -> Floats:
    """Bilinear, at (..., 2) columns and rows."""
    if places.ndim == 2:
        rows = [sampled(values, places[None, at : at + _LONGEST_ROW])[0] for at in range(0, len(places), _LONGEST_ROW)]
        return np.concatenate([values[0, :0], *rows])
    return cv2.remap(values, places.astype(np.float32, copy=False), None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
