"""Blends the footprints, and takes the gradients back through that. Both run front to back, as on the CPU.

A block is one warp, with a quarter of a tile: two pixels a lane. It reads only the footprints that touch its quarter,
and waits for no other warp. The backward pass takes eight splats at a time. With lanes as pixels, it notes each
splat's weight and pull at every pixel. Then, with four lanes to a splat, it sums them in registers, so that a splat
costs three atomics on neighbouring addresses for 64 pixels.
"""

import math
from typing import Any

import numpy as np

from ..blending import CLEAR, DARK, OPAQUE
from ..blending_gradients import ROW
from ..projection import ACROSS, FAINTEST, FOOTPRINT, PEAK, RED, X, Y
from .kernel import Longs, Reals, Whole, Wholes, in_blocks_of
from .tiles import QUARTER, QUARTERS, SPLAT_MASK, TILE
from .warps import EVERY_LANE, WARP, add_at, cuda, lane, mask, real, summed_in_fours, unsigned, where, whole

_QUEUE, _STAGED = 2 * WARP, WARP * FOOTPRINT
_GROUP = WARP // 4  # splats
_LOWER = QUARTER // 2  # rows from a lane's upper pixel to its lower one
_PULLS = QUARTER * QUARTER * 4
_PITCH = QUARTER * QUARTER + 4  # of a splat's notes, so that the lanes of eight splats meet in no bank
_NOTES = _GROUP * _PITCH * 2


def _corner(columns: int) -> tuple[int, int]:
    tile, quarter = cuda.blockIdx.x >> 2, cuda.blockIdx.x & 3
    row = tile // columns
    return (tile - row * columns) * TILE + QUARTER * (quarter & 1), row * TILE + QUARTER * (quarter >> 1)


def _next_batch(footprints: Any, entries: Any, end: int, place: Any, queue: Any, staged: Any) -> tuple[Any, Any]:
    """Stages up to WARP footprints, and transparent ones after them. Returns how many, and the new `place`.

    That holds the next entry to read, and the start and end of the queue: a ring of splats that touch this quarter.
    """
    at, head, tail = place
    cuda.syncthreads()
    while tail - head < WARP and at < end:
        entry = entries[at + lane()] if at + lane() < end else 0
        mine = entry >> (cuda.blockIdx.x & 3) & 1 != 0
        found = cuda.ballot_sync(EVERY_LANE, mine)
        if mine:
            before = whole(cuda.popc(mask(found & ((1 << lane()) - 1))))
            queue[unsigned((tail + before) & (_QUEUE - 1))] = entry >> QUARTERS & SPLAT_MASK
        at, tail = whole(at + WARP), whole(tail + whole(cuda.popc(mask(found))))
    cuda.syncthreads()
    count = whole(min(tail - head, WARP))
    if count > 0:
        for turn in range(WARP // _GROUP):
            slot = turn * _GROUP + (lane() >> 2)
            splat = queue[unsigned((head + min(slot, count - 1)) & (_QUEUE - 1))]
            for third in range(3):
                field = 4 * third + (lane() & 3)
                value = footprints[splat * FOOTPRINT + field]
                staged[unsigned(slot * FOOTPRINT + field)] = FAINTEST if (field == PEAK) & (slot >= count) else value
    cuda.syncthreads()
    return count, (at, whole(head + count), tail)


def _four(array: Any, at: int) -> tuple[float, float, float, float]:
    return array[unsigned(at)], array[unsigned(at + 1)], array[unsigned(at + 2)], array[unsigned(at + 3)]


def _falloff(staged: Any, slot: int, x: float, y: float) -> tuple[float, float, float, float]:
    """`across` and `down` at a pixel, and the footprint's DOWN and PEAK."""
    dx, dy = x - staged[unsigned(slot * FOOTPRINT + X)], y - staged[unsigned(slot * FOOTPRINT + Y)]
    across, shear, down, peak = _four(staged, slot * FOOTPRINT + ACROSS)
    return dx * across, dx * shear + dy * down, down, peak


def _opacity(power: float, clear: float) -> float:
    return where((power > FAINTEST) & (clear > DARK), min(math.exp2(power), OPAQUE))


def _opacities(
    staged: Any, slot: int, x: float, y: float, upper_clear: float, lower_clear: float
) -> tuple[float, float]:
    across, upper, step, peak = _falloff(staged, slot, x, y)
    lower, rest = upper + real(_LOWER) * step, peak - across * across
    return _opacity(rest - upper * upper, upper_clear), _opacity(rest - lower * lower, lower_clear)


def _blended(pixel: tuple[float, ...], colour: tuple[float, ...], opacity: float) -> tuple[float, ...]:
    weight = pixel[CLEAR] * opacity
    red, green, blue = pixel[0] + weight * colour[0], pixel[1] + weight * colour[1], pixel[2] + weight * colour[2]
    return red, green, blue, pixel[3] + weight * colour[3], pixel[CLEAR] - weight


def _lit(upper_clear: float, lower_clear: float) -> bool:
    return cuda.ballot_sync(EVERY_LANE, max(upper_clear, lower_clear) > DARK) != 0


@in_blocks_of(WARP)
def blend(footprints: Reals, entries: Longs, spans: Wholes, columns: Whole, area: Whole, planes: Reals) -> None:
    queue = cuda.shared.array(_QUEUE, np.int32)
    staged = cuda.shared.array(_STAGED, np.float32, alignment=16)
    (left, top), tile = _corner(columns), cuda.blockIdx.x >> 2
    column, row = left + (lane() & 7), top + (lane() >> 3)
    x, y, end = real(column), real(row), spans[2 * tile + 1]
    upper = lower = 0.0, 0.0, 0.0, 0.0, 1.0
    place, count, group = (spans[2 * tile], whole(0), whole(0)), whole(0), whole(0)
    while _lit(upper[CLEAR], lower[CLEAR]):
        if group >= count:
            (count, place), group = _next_batch(footprints, entries, end, place, queue, staged), whole(0)
            if count == 0:
                break
        for member in range(_GROUP):
            above, below = _opacities(staged, group + member, x, y, upper[CLEAR], lower[CLEAR])
            colour = _four(staged, (group + member) * FOOTPRINT + RED)
            upper, lower = _blended(upper, colour, above), _blended(lower, colour, below)
        group = whole(group + _GROUP)
    pixel = row * columns * TILE + column
    for plane in range(CLEAR + 1):
        planes[plane * area + pixel] = upper[plane]
        planes[plane * area + pixel + _LOWER * columns * TILE] = lower[plane]


def _start_pixel(planes: Any, by_planes: Any, pixel: int, area: int, pulls: Any, own: int) -> tuple[Any, float]:
    """The gradients of its colour and nearness, which are also shared, and what all its splats owe the loss."""
    owed = 0.0
    for plane in range(CLEAR + 1):
        owed += planes[plane * area + pixel] * by_planes[plane * area + pixel]
    for plane in range(CLEAR):
        pulls[unsigned(4 * own + plane)] = by_planes[plane * area + pixel]
    return _four(pulls, 4 * own), owed


def _unblended(state: Any, pull: Any, colour: Any, opacity: float, notes: Any, at: int) -> tuple[float, float]:
    """Notes a splat's weight at a pixel, and the gradient of its log opacity there."""
    clear, owed = state
    weight = clear * opacity
    own = weight * (pull[0] * colour[0] + pull[1] * colour[1] + pull[2] * colour[2] + pull[3] * colour[3])
    notes[unsigned(2 * at)] = weight
    notes[unsigned(2 * at + 1)] = own - (owed - own) * (opacity / (1.0 - opacity))
    return clear - weight, owed - own


def _add_up(staged: Any, slot: int, left: float, top: float, notes: Any, pulls: Any, sums: Any, splat: int) -> None:
    """Each of a splat's four lanes takes two columns of pixels. Down a column, `across` does not change."""
    total = total_a = total_d = total_aa = total_ad = total_dd = 0.0
    by_red = by_green = by_blue = by_nearness = strain = weights = 0.0
    for half in range(2):
        column = 4 * half + (lane() & 3)
        across, first_down, step, _ = _falloff(staged, slot, left + real(column), top)
        plain = downward = 0.0
        for row in range(QUARTER):
            pixel, down = row * QUARTER + column, first_down + real(row) * step
            at = 2 * ((lane() >> 2) * _PITCH + pixel)
            weight, pull = notes[unsigned(at)], notes[unsigned(at + 1)]
            red, green, blue, nearness = _four(pulls, 4 * pixel)
            by_red, by_green, by_blue = by_red + weight * red, by_green + weight * green, by_blue + weight * blue
            by_nearness, weights, strain = by_nearness + weight * nearness, weights + weight, strain + abs(pull)
            plain, downward, total_dd = plain + pull, downward + pull * down, total_dd + pull * down * down
        total, total_a, total_d = total + plain, total_a + across * plain, total_d + downward
        total_aa, total_ad = total_aa + across * across * plain, total_ad + across * downward
    thirds = (
        summed_in_fours(total, total_a, total_d, total_aa),
        summed_in_fours(total_ad, total_dd, by_red, by_green),
        summed_in_fours(by_blue, by_nearness, strain, weights),
    )
    for third in range(3):
        if thirds[third] != 0.0 and splat >= 0:
            add_at(sums, splat * ROW + 4 * third + (lane() & 3), thirds[third])


@in_blocks_of(WARP)
def unblend(
    footprints: Reals,
    entries: Longs,
    spans: Wholes,
    columns: Whole,
    area: Whole,
    planes: Reals,
    by_planes: Reals,
    sums: Reals,
) -> None:
    """Adds to each splat's row of `sums`, which is laid out as the CPU's."""
    queue = cuda.shared.array(_QUEUE, np.int32)
    staged = cuda.shared.array(_STAGED, np.float32, alignment=16)
    pulls = cuda.shared.array(_PULLS, np.float32, alignment=16)
    notes = cuda.shared.array(_NOTES, np.float32, alignment=16)
    (left, top), tile, own = _corner(columns), cuda.blockIdx.x >> 2, lane()
    column, row = left + (own & 7), top + (own >> 3)
    x, y, end, pixel = real(column), real(row), spans[2 * tile + 1], row * columns * TILE + column
    upper_pull, upper_owed = _start_pixel(planes, by_planes, pixel, area, pulls, own)
    lower_pull, lower_owed = _start_pixel(planes, by_planes, pixel + _LOWER * columns * TILE, area, pulls, own + WARP)
    upper, lower = (1.0, upper_owed), (1.0, lower_owed)
    place, count, group = (spans[2 * tile], whole(0), whole(0)), whole(0), whole(0)
    while _lit(upper[0], lower[0]):
        if group >= count:
            (count, place), group = _next_batch(footprints, entries, end, place, queue, staged), whole(0)
            if count == 0:
                break
        for member in range(_GROUP):
            above, below = _opacities(staged, group + member, x, y, upper[0], lower[0])
            colour = _four(staged, (group + member) * FOOTPRINT + RED)
            upper = _unblended(upper, upper_pull, colour, above, notes, member * _PITCH + own)
            lower = _unblended(lower, lower_pull, colour, below, notes, member * _PITCH + own + WARP)
        cuda.syncthreads()
        slot = group + (own >> 2)
        splat = queue[unsigned((place[1] - count + slot) & (_QUEUE - 1))] if slot < count else -1
        _add_up(staged, slot, real(left), real(top), notes, pulls, sums, splat)
        cuda.syncthreads()
        group = whole(group + _GROUP)
