"""confidence x (0.8 L1 + 0.2 (1 - SSIM)), an L1 on nearness, and their gradients. Sums over pixels, not means."""

from typing import NamedTuple

import cv2
import numpy as np

from ...contract.arrays import Bytes, Floats
from ..kernels import inlined, kernel
from ..threads import THREADS, on_all_cores
from .blending import CLEAR
from .lanes import LANES, Lanes, filled, load, store, store_sums, where
from .tiles import TILE, tiles_over
from .views import View

L1_SHARE, SSIM_SHARE = 0.8, 0.2
# Views that disagree on where a surface lies would each get a copy of it. So a splat in space that a view sees through
# costs the full nearness weight, and any other error of depth only a share of it.
IN_FREE_SPACE, TOO_FAR = 0.12, 0.1
RADIUS = 5
WINDOW = cv2.getGaussianKernel(2 * RADIUS + 1, 1.5).ravel().astype(np.float32)
MEAN_FLOOR, SPREAD_FLOOR = 0.01**2, 0.03**2  # SSIM's two constants

NEAR_PLANE = CONFIDENCE = 3
NEAR_CONFIDENCE = 4
_MARGIN = 16  # zeros beside each row, which the window may reach
_DRAWN, _WANTED, _BY_MEAN, _BY_SQUARE, _BY_PRODUCT = range(5)


class Target(NamedTuple):
    """A view, padded to whole tiles."""

    planes: Bytes  # (5, height, width): red, green, blue, and the confidences of colour and of nearness
    nearness: Floats  # (height, width)
    unit: float  # the view's typical nearness


def target_of(view: View) -> Target:
    width, height = view.camera.width, view.camera.height

    def fitted(values: Floats | None) -> Floats:
        return np.ones((height, width), np.float32) if values is None else cv2.resize(values, (width, height))

    planes = np.zeros((5, tiles_over(height) * TILE, tiles_over(width) * TILE), np.uint8)
    nearness = np.zeros(planes.shape[1:], np.float32)
    planes[:3, :height, :width] = view.colours.transpose(2, 0, 1)
    planes[CONFIDENCE, :height, :width] = fitted(view.confidence) * 255 + 0.5
    if view.nearness is None:
        return Target(planes, nearness, 1.0)
    nearness[:height, :width] = fitted(view.nearness)
    planes[NEAR_CONFIDENCE, :height, :width] = fitted(view.nearness_confidence) * 255 + 0.5
    return Target(planes, nearness, max(float(view.nearness.mean()), 1e-9))


def nearness_weights(weight: float, unit: float) -> tuple[np.float32, np.float32]:
    """The last two arguments of `nearness_pull`."""
    return np.float32(2 * weight / 255), np.float32(unit)


class Loss:
    """Keeps its working memory from one call to the next."""

    def __init__(self) -> None:
        self._maps: dict[tuple[int, int], Floats] = {}

    def gradients(
        self, planes: Floats, target: Target, background: Floats, exposure: Floats, nearness_weight: float
    ) -> tuple[Floats, Floats]:
        """The gradients of the planes, and of the exposure: (2, 3), a gain and an offset for each drawn colour."""
        _, height, width = planes.shape
        if (height, width) not in self._maps:
            self._maps[height, width] = np.zeros((3, 5, height + 2 * RADIUS, width + 2 * _MARGIN), np.float32)
        maps, by_planes = self._maps[height, width], np.empty_like(planes)
        lines = np.zeros((THREADS, 4, maps.shape[3]), np.float32)
        by_exposure = np.empty((height, 3, 4), np.float32)
        look = np.vstack([exposure, background], dtype=np.float32)
        weights = nearness_weights(nearness_weight, target.unit)
        on_all_cores(_compose, planes, target.planes, target.nearness, look, *weights, maps, by_planes)
        on_all_cores(_compare_windows, target.planes, maps, lines)
        on_all_cores(_pull_pixels, target.planes, look, maps, lines, by_planes, by_exposure)
        return by_planes, by_exposure.sum(0)[:, :2].T


@inlined
def _sign(value: Lanes) -> Lanes:
    return where(value > 0.0, 1.0) - where(value < 0.0, 1.0)


@inlined
def nearness_pull(drawn: Lanes, clear: Lanes, wanted: Lanes, confidence: Lanes, weight: float, unit: float) -> Lanes:
    """The gradient of the drawn nearness. Here and below, a confidence runs from 0 to 255."""
    excess = drawn - (1.0 - clear) * wanted
    pull = (
        where(excess > 0.0, TOO_FAR)
        + where(excess > IN_FREE_SPACE * wanted, 1.0 - TOO_FAR)
        - where(excess < 0.0, TOO_FAR)
    )
    return pull * (confidence * weight / (wanted + unit))


@inlined
def window_pulls(a: Lanes, b: Lanes, squares: Lanes, products: Lanes, confidence: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The SSIM term's gradients by a window's mean, mean square and mean product. `a` is drawn and `b` wanted."""
    means = 2.0 * a * b + MEAN_FLOOR
    spreads = 2.0 * (products - a * b) + SPREAD_FLOOR
    mean_norm = 1.0 / (a * a + b * b + MEAN_FLOOR)
    spread_norm = 1.0 / (squares - a * a - b * b + SPREAD_FLOOR)
    scale = confidence * (-2.0 * SSIM_SHARE / 255.0) * mean_norm * spread_norm
    by_mean = b * (spreads - means) + a * means * spreads * (spread_norm - mean_norm)
    return scale * by_mean, -scale * means * spreads * spread_norm, scale * means


@inlined
def pixel_pull(a: Lanes, b: Lanes, confidence: Lanes, by_mean: Lanes, by_square: Lanes, by_product: Lanes) -> Lanes:
    """The gradient of an exposed colour, given the blurred `window_pulls`."""
    pull = by_mean + a * by_square
    pull += b * by_product + _sign(a - b) * confidence * (L1_SHARE / 255.0)
    return where(confidence > 0.0, pull)


@inlined
def _row_start(maps: Floats, channel: int, y: int) -> int:
    return (channel * 5 * maps.shape[2] + y + RADIUS) * maps.shape[3] + _MARGIN


@inlined
def _blurred(values: Floats, at: int, stride: int) -> Lanes:
    total = load(values, at) * WINDOW[RADIUS]
    for step in range(1, RADIUS + 1):
        total += (load(values, at - step * stride) + load(values, at + step * stride)) * WINDOW[RADIUS + step]
    return total


@kernel
def _compose(
    part: int,
    parts: int,
    planes: Floats,
    wanted: Bytes,
    nearness: Floats,
    look: Floats,
    weight: float,
    unit: float,
    maps: Floats,
    by_planes: Floats,
) -> None:
    """Lays the splats over the background and exposes them; starts the gradients with the nearness term."""
    _, height, width = planes.shape
    area, size = height * width, maps.shape[2] * maps.shape[3]
    for y in range(height * part // parts, height * (part + 1) // parts):
        for x in range(0, width, LANES):
            pixel = y * width + x
            clear, near = load(planes, CLEAR * area + pixel), load(nearness, pixel)
            counts = load(wanted, CONFIDENCE * area + pixel) > 0.0
            for channel in range(3):
                colour = load(planes, channel * area + pixel) + clear * look[2, channel]
                at = _row_start(maps, channel, y) + x
                store(maps, at + _DRAWN * size, where(counts, colour * look[0, channel] + look[1, channel]))
                store(maps, at + _WANTED * size, where(counts, load(wanted, channel * area + pixel) * (1 / 255)))
            drawn, trust = load(planes, NEAR_PLANE * area + pixel), load(wanted, NEAR_CONFIDENCE * area + pixel)
            pull = nearness_pull(drawn, clear, near, trust, weight, unit)
            store(by_planes, NEAR_PLANE * area + pixel, pull)
            store(by_planes, CLEAR * area + pixel, pull * near)


@kernel
def _compare_windows(part: int, parts: int, wanted: Bytes, maps: Floats, all_lines: Floats) -> None:
    _, height, width = wanted.shape
    stride, size, lines = maps.shape[3], maps.shape[2] * maps.shape[3], all_lines[part]
    for channel in range(3):
        for y in range(height * part // parts, height * (part + 1) // parts):
            start = _row_start(maps, channel, y)
            for x in range(0, width, LANES):
                sum_a = sum_b = squares = products = filled(0.0)
                for tap in range(2 * RADIUS + 1):
                    at = start + (tap - RADIUS) * stride + x
                    a, b = load(maps, at + _DRAWN * size), load(maps, at + _WANTED * size)
                    part_a, part_b = a * WINDOW[tap], b * WINDOW[tap]
                    sum_a, sum_b = sum_a + part_a, sum_b + part_b
                    squares, products = squares + part_a * a + part_b * b, products + part_a * b
                store(lines, _MARGIN + x, sum_a)
                store(lines, stride + _MARGIN + x, sum_b)
                store(lines, 2 * stride + _MARGIN + x, squares)
                store(lines, 3 * stride + _MARGIN + x, products)
            for x in range(0, width, LANES):
                at, one = _MARGIN + x, np.int64(1)
                a, b = _blurred(lines, at, one), _blurred(lines, at + stride, one)
                squares, products = _blurred(lines, at + 2 * stride, one), _blurred(lines, at + 3 * stride, one)
                confidence = load(wanted, (CONFIDENCE * height + y) * width + x)
                by_mean, by_square, by_product = window_pulls(a, b, squares, products, confidence)
                store(maps, start + _BY_MEAN * size + x, by_mean)
                store(maps, start + _BY_SQUARE * size + x, by_square)
                store(maps, start + _BY_PRODUCT * size + x, by_product)


@kernel
def _pull_pixels(
    part: int,
    parts: int,
    wanted: Bytes,
    look: Floats,
    maps: Floats,
    all_lines: Floats,
    by_planes: Floats,
    by_exposure: Floats,
) -> None:
    _, height, width = wanted.shape
    area, stride, size, lines = height * width, maps.shape[3], maps.shape[2] * maps.shape[3], all_lines[part]
    for channel in range(3):
        for y in range(height * part // parts, height * (part + 1) // parts):
            start = _row_start(maps, channel, y)
            for line in range(3):
                for x in range(0, width, LANES):
                    store(
                        lines, line * stride + _MARGIN + x, _blurred(maps, start + (_BY_MEAN + line) * size + x, stride)
                    )
            by_gain = by_offset = filled(0.0)
            for x in range(0, width, LANES):
                at, pixel, one = _MARGIN + x, y * width + x, np.int64(1)
                a, b = load(maps, start + _DRAWN * size + x), load(maps, start + _WANTED * size + x)
                confidence = load(wanted, CONFIDENCE * area + pixel)
                by_mean, by_square = _blurred(lines, at, one), _blurred(lines, at + stride, one)
                pull = pixel_pull(a, b, confidence, by_mean, by_square, _blurred(lines, at + 2 * stride, one))
                by_gain += pull * (a - look[1, channel])
                by_offset += pull
                pull *= look[0, channel]
                store(by_planes, channel * area + pixel, pull)
                store(by_planes, CLEAR * area + pixel, load(by_planes, CLEAR * area + pixel) + pull * look[2, channel])
            store_sums(by_exposure, (y * 3 + channel) * 4, (by_gain / look[0, channel], by_offset, by_gain, by_gain))
