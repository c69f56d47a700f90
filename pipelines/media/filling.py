"""Smooth filling of the unknown parts of a picture or map."""

import cv2
import numpy as np

from ...contract.arrays import Floats, Mask


def spread(values: Floats, known: Mask) -> Floats:
    """(height, width) or with channels: the known values, and elsewhere a blend of the nearest ones."""
    weights = known.astype(np.float32)
    stacked = values.reshape(*known.shape, -1)
    return _pushed_and_pulled(np.where(known[..., None], stacked, np.float32(0)), weights).reshape(values.shape)


def _pushed_and_pulled(weighted: Floats, weights: Floats) -> Floats:
    height, width = weights.shape
    own = weighted / np.maximum(weights, 1e-12)[..., None]
    if weights.min() > 0.25 or max(height, width) == 1:
        return own
    half = (width + 1) // 2, (height + 1) // 2
    halved = cv2.resize(weighted, half, interpolation=cv2.INTER_AREA).reshape(half[1], half[0], -1)
    coarse = _pushed_and_pulled(halved, cv2.resize(weights, half, interpolation=cv2.INTER_AREA))
    trust = np.minimum(4 * weights, 1)[..., None]
    return trust * own + (1 - trust) * cv2.resize(coarse, (width, height)).reshape(own.shape)
