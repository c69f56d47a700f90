"""A decoded video frame in display sRGB, whatever it was recorded in. Phones record HLG or PQ in BT.2020 by default."""

from functools import cache
from typing import Any

import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter

from ...contract.arrays import Bytes, Floats
from ...contract.colour import to_display, to_linear
from .pictures import resized

_WHITE, _HLG_PEAK = 203, 1000  # nits, as in ITU-R BT.2408
_KNEE = 0.8  # of white: brighter light is rolled off
_TO_SRGB = {
    ColorPrimaries.BT2020: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    ColorPrimaries.SMPTE432: [[1.2249, -0.2247, 0], [-0.0420, 1.0419, 0], [-0.0197, -0.0786, 1.0979]],  # Display P3
}
_HIGH_RANGES = ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67


def display_pixels(frame: Any, size: tuple[int, int], converter: VideoReformatter) -> Bytes:
    """Of an interlaced frame, whose two fields were taken at different times, only one field counts."""
    plain = frame.color_trc not in _HIGH_RANGES and frame.color_primaries not in _TO_SRGB
    coded = converter.reformat(frame, format="rgb24" if plain else "rgb48le").to_ndarray()
    coded = resized(coded[:: 1 + frame.interlaced_frame], *size)
    if plain:
        return coded
    light = _light_of_codes(frame.color_trc)[coded]
    if frame.color_trc == ColorTrc.ARIB_STD_B67:
        light *= _HLG_PEAK / _WHITE * (light @ np.array([0.2627, 0.6780, 0.0593], np.float32))[..., None] ** 0.2
    light = np.maximum(cv2.transform(light, np.array(_TO_SRGB.get(frame.color_primaries, np.eye(3)))), 0)
    if frame.color_trc in _HIGH_RANGES:
        excess = np.maximum(light - _KNEE, 0)
        light += excess / (1 + excess / (1 - _KNEE)) - excess
    return cv2.convertScaleAbs(to_display(light), alpha=255)


@cache
def _light_of_codes(transfer: int) -> Floats:
    """For each 16-bit code: the light over white's, or for HLG the scene's light over its peak (ITU-R BT.2100)."""
    code = np.linspace(0, 1, 1 << 16)
    if transfer == ColorTrc.SMPTE2084:
        root = code ** (1 / 78.84375)
        light = 10_000 / _WHITE * (np.maximum(root - 0.8359375, 0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.15930176)
    elif transfer == ColorTrc.ARIB_STD_B67:
        light = np.where(code < 0.5, code**2 / 3, (np.exp((code - 0.55991073) / 0.17883277) + 0.28466892) / 12)
    else:
        light = to_linear(code)
    return light.astype(np.float32)
