"""The whole loss in two kernels: background, exposure, L1, SSIM and nearness. A block takes a tile of the CPU's size.

Windows are blurred in shared memory, along rows and then along columns. A thread makes four neighbouring values at
once, from 14 loads where each alone would take 11.
"""

from typing import Annotated, Any

import numpy as np

from ..blending import CLEAR
from ..loss import CONFIDENCE, NEAR_CONFIDENCE, NEAR_PLANE, RADIUS, WINDOW, nearness_pull, pixel_pull, window_pulls
from ..tiles import TILE
from .kernel import Octets, Parameter, Real, Reals, Whole, in_blocks_of
from .splats import SPREAD
from .warps import add_sums, cuda, lane, real, unsigned, where, whole

_RUN = 4
_THREADS, _SIDE = TILE * TILE // _RUN, TILE + 2 * RADIUS
_WIDE, _NARROW = _SIDE + 1, TILE + 1  # pitches: odd, so that lanes on different rows meet in no bank
_STAGED, _HALFWAY = _SIDE * _WIDE, _SIDE * _NARROW  # one map, before and after its rows are blurred
_TWO_STAGED, _THREE_STAGED, _THREE_HALFWAY, _FOUR_HALFWAY = 2 * _STAGED, 3 * _STAGED, 3 * _HALFWAY, 4 * _HALFWAY
_STAGING_ROWS, _RUNS = _THREADS // _SIDE, _SIDE * TILE // _RUN
_STAGING_TURNS = _SIDE // _STAGING_ROWS

Look = Annotated[Any, Parameter("float32", 9)]  # the exposure's gains and offsets, and the background


def _thread() -> int:
    return cuda.threadIdx.x & (_THREADS - 1)


def _corner(tile: int, width: int) -> tuple[int, int]:
    row = tile // (width >> 5)
    return tile * TILE - row * width, row * TILE


def _of_channel(look: Any, channel: int) -> tuple[float, float, float]:
    if channel == 0:
        return look[0], look[3], look[6]
    return (look[1], look[4], look[7]) if channel == 1 else (look[2], look[5], look[8])


def _colours(planes: Any, wanted: Any, area: int, pixel: int, channel: int, look: Any) -> tuple[float, float, float]:
    """What is drawn and what is wanted, both zero where the pixel does not count, and its confidence."""
    (gain, offset, background), confidence = look, real(wanted[CONFIDENCE * area + pixel])
    drawn = (planes[channel * area + pixel] + planes[CLEAR * area + pixel] * background) * gain + offset
    truth = real(wanted[channel * area + pixel]) * (1.0 / 255.0)
    return where(confidence > 0.0, drawn), where(confidence > 0.0, truth), confidence


def _staging_place(turn: int, left: int, top: int, width: int, height: int) -> tuple[int, int, bool]:
    """A place in a staged map, its pixel or the nearest one, and whether that is inside the picture."""
    column, row = whole(_thread() % _SIDE), whole(_thread() // _SIDE + turn * _STAGING_ROWS)
    x, y = whole(left + column - RADIUS), whole(top + row - RADIUS)
    near_x, near_y = min(max(x, whole(0)), whole(width - 1)), min(max(y, whole(0)), whole(height - 1))
    return row * _WIDE + column, whole(near_y * width + near_x), (near_x == x) & (near_y == y)


def _blurred(values: Any, at: int, stride: int) -> float:
    total = 0.0
    for tap in range(2 * RADIUS + 1):
        total += values[unsigned(at + tap * stride)] * WINDOW[tap]
    return total


def _blurred_run(values: Any, at: int, stride: int) -> tuple[float, float, float, float]:
    first, second = _blurred(values, at, stride), _blurred(values, at + stride, stride)
    return first, second, _blurred(values, at + 2 * stride, stride), _blurred(values, at + 3 * stride, stride)


def _moments(staged: Any, at: int) -> tuple[float, float, float, float]:
    sum_a = sum_b = squares = products = 0.0
    for tap in range(2 * RADIUS + 1):
        a, b, share = staged[unsigned(at + tap)], staged[unsigned(_STAGED + at + tap)], WINDOW[tap]
        sum_a, sum_b = sum_a + a * share, sum_b + b * share
        squares, products = squares + (a * a + b * b) * share, products + a * b * share
    return sum_a, sum_b, squares, products


def _run_along_rows(run: int) -> tuple[int, int]:
    """Where it starts in a staged map, and in a halfway one."""
    row, column = (run & 511) % _SIDE, (run & 511) // _SIDE * _RUN  # the mask spares a division in 64 bits
    return row * _WIDE + column, row * _NARROW + column


def _run_along_columns(left: int, top: int, width: int) -> tuple[int, int]:
    """Where this thread's starts in a halfway map, and in the picture."""
    row = (_thread() >> 5) * _RUN
    return row * _NARROW + lane(), (top + row) * width + left + lane()


@in_blocks_of(_THREADS)
def compare_windows(planes: Reals, wanted: Octets, width: Whole, height: Whole, looks: Look, maps: Reals) -> None:
    """Three blocks a tile. `maps` (3, 3, height, width) gets each channel's `window_pulls`."""
    staged = cuda.shared.array(_TWO_STAGED, np.float32)
    halfway = cuda.shared.array(_FOUR_HALFWAY, np.float32)
    channel, area = cuda.blockIdx.x % 3, width * height
    (left, top), look = _corner(cuda.blockIdx.x // 3, width), _of_channel(looks, channel)
    if _thread() < _STAGING_ROWS * _SIDE:
        for turn in range(_STAGING_TURNS):
            at, pixel, inside = _staging_place(turn, left, top, width, height)
            a, b, _ = _colours(planes, wanted, area, pixel, channel, look)
            staged[unsigned(at)], staged[unsigned(_STAGED + at)] = where(inside, a), where(inside, b)
    cuda.syncthreads()
    task = _thread()
    while task < _RUNS:
        at, into = _run_along_rows(task)
        for step in range(_RUN):
            moments = _moments(staged, at + step)
            for moment in range(4):
                halfway[unsigned(moment * _HALFWAY + into + step)] = moments[moment]
        task += _THREADS
    cuda.syncthreads()
    at, first = _run_along_columns(left, top, width)
    means_a, means_b = _blurred_run(halfway, at, _NARROW), _blurred_run(halfway, _HALFWAY + at, _NARROW)
    squares, products = (
        _blurred_run(halfway, 2 * _HALFWAY + at, _NARROW),
        _blurred_run(halfway, 3 * _HALFWAY + at, _NARROW),
    )
    for step in range(_RUN):
        pixel = first + step * width
        confidence = real(wanted[CONFIDENCE * area + pixel])
        pulls = window_pulls(means_a[step], means_b[step], squares[step], products[step], confidence)
        for part in range(3):
            maps[(3 * channel + part) * area + pixel] = pulls[part]


def _blur_rows_of_maps(maps: Any, first: int, corner: Any, width: int, height: int, staged: Any, halfway: Any) -> None:
    if _thread() < _STAGING_ROWS * _SIDE:
        for turn in range(_STAGING_TURNS):
            at, pixel, inside = _staging_place(turn, corner[0], corner[1], width, height)
            for part in range(3):
                staged[unsigned(part * _STAGED + at)] = where(inside, maps[(first + part) * width * height + pixel])
    cuda.syncthreads()
    task = _thread()
    while task < _RUNS:
        at, into = _run_along_rows(task)
        for part in range(3):
            run = _blurred_run(staged, part * _STAGED + at, 1)
            for step in range(_RUN):
                halfway[unsigned(part * _HALFWAY + into + step)] = run[step]
        task += _THREADS
    cuda.syncthreads()


@in_blocks_of(_THREADS)
def pull_pixels(
    planes: Reals,
    wanted: Octets,
    width: Whole,
    height: Whole,
    looks: Look,
    maps: Reals,
    nearness: Reals,
    weight: Real,
    unit: Real,
    by_planes: Reals,
    by_exposure: Reals,
) -> None:
    """A block a tile. `by_exposure` is (SPREAD, 3, 4): each channel's gain and offset come first."""
    staged = cuda.shared.array(_THREE_STAGED, np.float32)
    halfway = cuda.shared.array(_THREE_HALFWAY, np.float32)
    corner, area = _corner(cuda.blockIdx.x, width), width * height
    at, first = _run_along_columns(corner[0], corner[1], width)
    for step in range(_RUN):
        pixel = first + step * width
        drawn, clear, near = planes[NEAR_PLANE * area + pixel], planes[CLEAR * area + pixel], nearness[pixel]
        pull = nearness_pull(drawn, clear, near, real(wanted[NEAR_CONFIDENCE * area + pixel]), weight, unit)
        by_planes[NEAR_PLANE * area + pixel], by_planes[CLEAR * area + pixel] = pull, pull * near
    channel = 0
    while channel < 3:
        _blur_rows_of_maps(maps, 3 * channel, corner, width, height, staged, halfway)
        by_means, by_squares = _blurred_run(halfway, at, _NARROW), _blurred_run(halfway, _HALFWAY + at, _NARROW)
        by_products, look = _blurred_run(halfway, 2 * _HALFWAY + at, _NARROW), _of_channel(looks, channel)
        by_gain = by_offset = 0.0
        for step in range(_RUN):
            pixel = first + step * width
            a, b, confidence = _colours(planes, wanted, area, pixel, channel, look)
            pull = pixel_pull(a, b, confidence, by_means[step], by_squares[step], by_products[step])
            by_gain, by_offset = by_gain + pull * (a - look[1]), by_offset + pull
            by_planes[channel * area + pixel] = pull * look[0]
            by_planes[CLEAR * area + pixel] += pull * look[0] * look[2]
        row = 12 * (cuda.blockIdx.x & (SPREAD - 1))
        add_sums(by_exposure, row + 4 * channel, by_gain / look[0], by_offset, 0.0, 0.0)
        channel += 1
