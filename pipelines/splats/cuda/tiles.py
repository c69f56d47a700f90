"""Lists the footprints that touch each tile, nearest first, without the host ever knowing how many there are.

`deal` runs twice, to count and to fill, and each tile then sorts its own list. An entry holds, from its high bits down,
a key that grows with depth, the splat's index, and a bit for each quarter of the tile that the ellipse touches.
"""

from typing import Any

import numpy as np

from ..projection import ACROSS, DOWN, FAINTEST, FOOTPRINT, NEARNESS, PEAK, REACH_X, REACH_Y, SHEAR, X, Y
from .kernel import Longs, Reals, Whole, Wholes, in_blocks_of
from .warps import add_at, cuda, long, real, unsigned, whole

TILE, QUARTER, QUARTERS = 16, 8, 4
SPLAT_MASK = (1 << 32 - QUARTERS) - 1

# A tally has a row for each tile, as long as a sector of memory, since atomics on one sector queue.
TALLY = 8
COUNTED, FILLED, LARGE_COUNT = range(3)  # the last only in the first row

_SIDE = float(TILE)
_FEW = 32.0  # tiles; a footprint that may touch more is dealt by a whole block, not by one thread
DEALERS, _DEALERS_ACROSS = 128, 16
_SORTERS, HELD = 256, 2048  # entries that are sorted in shared memory at once


def is_large(reach_x: float, reach_y: float) -> bool:
    return (reach_x + 0.5 * _SIDE) * (reach_y + 0.5 * _SIDE) > 0.25 * _FEW * _SIDE * _SIDE


def _clamped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)


def _tiles_within(centre: float, reach: float, tiles: int) -> tuple[Any, Any]:
    low, high = (centre - reach) * (1.0 / _SIDE), (centre + reach) * (1.0 / _SIDE) + 1.0
    return whole(_clamped(low, 0.0, real(tiles))), whole(_clamped(high, 0.0, real(tiles)))


def _touches(ellipse: tuple[float, ...], left: float, top: float, side: float) -> bool:
    """Exactly: a square's most opaque point is the best of the column or of the row that is nearest the centre."""
    across, shear, down, best_dy, best_dx, room = ellipse
    right, bottom = left + (side - 1.0), top + (side - 1.0)
    column, row = _clamped(0.0, left, right), _clamped(0.0, top, bottom)
    dx = _clamped(best_dx * row, left, right)
    a, b = across * column, shear * column + down * _clamped(best_dy * column, top, bottom)
    c, d = across * dx, shear * dx + down * row
    return min(a * a + b * b, c * c + d * d) < room


def _quarters(ellipse: tuple[float, ...], left: float, top: float) -> int:
    bits = 0
    for quarter in range(QUARTERS):
        x, y = left + real(QUARTER * (quarter & 1)), top + real(QUARTER * (quarter >> 1))
        bits |= 1 << quarter if _touches(ellipse, x, y, 0.5 * _SIDE) else 0
    return bits


def _deal_footprint(footprints: Any, bits: Any, splat: int, share: tuple[int, ...], lists: Any, grid: Any) -> None:
    """`share` holds the first column and row of its box that this thread takes, and the steps to the next."""
    (tally, ends, entries), (columns, rows, capacity, stage), at = lists, grid, splat * FOOTPRINT
    x, y = footprints[at + X], footprints[at + Y]
    left, right = _tiles_within(x, footprints[at + REACH_X], columns)
    top, bottom = _tiles_within(y, footprints[at + REACH_Y], rows)
    across, shear, down = footprints[at + ACROSS], footprints[at + SHEAR], footprints[at + DOWN]
    best_dx = -shear * down / (across * across + shear * shear)
    ellipse = across, shear, down, -shear / down, best_dx, footprints[at + PEAK] - FAINTEST
    entry = (0x7FFFFFFF - long(bits[at + NEARNESS])) << 32 | splat << QUARTERS
    row = whole(top + share[1])
    while row < bottom:
        column = whole(left + share[0])
        while column < right:
            dx, dy = real(column) * _SIDE - x, real(row) * _SIDE - y
            if _touches(ellipse, dx, dy, _SIDE):
                tile = whole(row * columns + column)
                if stage == COUNTED:
                    add_at(tally, tile * TALLY + COUNTED, whole(1))
                else:
                    place = add_at(tally, tile * TALLY + FILLED, whole(1))
                    if place < tally[tile * TALLY + COUNTED] and ends[tile] <= capacity:
                        entries[ends[tile] - 1 - place] = entry | _quarters(ellipse, dx, dy)
            column = whole(column + share[2])
        row = whole(row + share[3])


@in_blocks_of(DEALERS)
def deal(
    footprints: Reals,
    bits: Wholes,
    count: Whole,
    large: Wholes,
    tally: Wholes,
    ends: Longs,
    entries: Longs,
    capacity: Whole,
    columns: Whole,
    rows: Whole,
    stage: Whole,
) -> None:
    """`bits` are the footprints again. `stage` is COUNTED, or FILLED once `ends` holds the counts' running sum."""
    thread, lists, grid = cuda.threadIdx.x, (tally, ends, entries), (columns, rows, capacity, stage)
    splat = cuda.blockIdx.x * DEALERS + thread
    if splat < count:
        reach = footprints[splat * FOOTPRINT + REACH_X]
        if reach > 0.0 and not is_large(reach, footprints[splat * FOOTPRINT + REACH_Y]):
            _deal_footprint(footprints, bits, splat, (0, 0, 1, 1), lists, grid)
    share = thread & (_DEALERS_ACROSS - 1), thread >> 4, _DEALERS_ACROSS, DEALERS // _DEALERS_ACROSS
    turn, turns = long(cuda.blockIdx.x), tally[LARGE_COUNT]
    while turn < turns:
        _deal_footprint(footprints, bits, long(large[turn]), share, lists, grid)
        turn += cuda.gridDim.x


def _exchange(keys: Any, first: int, count: int, gap: int, flip: int) -> None:
    """Orders each pair of places that differ by the bits of `flip`, of which `gap` is the highest."""
    thread = cuda.threadIdx.x
    pair, low = whole(thread), whole(2 * thread - (thread & (gap - 1)))
    while low < count:
        high = whole(low ^ flip)
        if high < count:
            a, b = keys[unsigned(first + low)], keys[unsigned(first + high)]
            if a > b:
                keys[unsigned(first + low)], keys[unsigned(first + high)] = b, a
        pair = whole(pair + _SORTERS)
        low = whole(2 * pair - (pair & (gap - 1)))
    cuda.syncthreads()


def _merge(keys: Any, first: int, count: int, run: int, widest_gap: int, least_gap: int) -> None:
    """Those steps of a bitonic merge of sorted runs, two by two, whose gaps lie between the given ones.

    The first step mirrors, so every comparison points the same way, and the list may be of any length.
    """
    gap = whole(widest_gap)
    while gap >= least_gap:
        _exchange(keys, first, count, gap, whole(2 * gap - 1 if gap == run else gap))
        gap = whole(gap >> 1)


def _copy(source: Any, first: int, target: Any, into: int, count: int) -> None:
    at = whole(cuda.threadIdx.x)
    while at < count:
        target[unsigned(into + at)] = source[unsigned(first + at)]
        at = whole(at + _SORTERS)
    cuda.syncthreads()


@in_blocks_of(_SORTERS)
def sort(tally: Wholes, ends: Longs, entries: Longs, capacity: Whole, spans: Wholes) -> None:
    """A block a tile. `spans` gets where each list starts and ends; one that did not fit is left empty."""
    held = cuda.shared.array(HELD, np.int64)
    tile = cuda.blockIdx.x
    listed = min(tally[tile * TALLY + COUNTED], tally[tile * TALLY + FILLED])
    count = whole(listed if ends[tile] <= capacity else 0)
    first = whole(min(ends[tile], capacity) - count)
    if cuda.threadIdx.x == 0:
        spans[2 * tile], spans[2 * tile + 1] = first, first + count
    run = HELD // 2
    while run == HELD // 2 or run < count:
        _merge(entries, first, count, run, run, HELD)
        part = 0
        while part < count:
            length = whole(min(count - part, HELD))
            _copy(entries, first + part, held, 0, length)
            if run < HELD:
                short = 1
                while short < length:
                    _merge(held, 0, length, short, short, 1)
                    short *= 2
            else:
                _merge(held, 0, length, run, HELD // 2, 1)
            _copy(held, 0, entries, first + part, length)
            part += HELD
        run *= 2
