"""The backward pass of `blending`. It also runs front to back, and keeps what the splats behind still owe the loss."""

import numpy as np

from ...contract.arrays import Floats, Ints
from ..kernels import inlined, kernel
from ..threads import on_all_cores
from .blending import (
    BATCH,
    BLOCK_ROWS,
    BLOCKS,
    BLOCKS_DOWN,
    CLEAR,
    DARK,
    PLANES,
    STRIP,
    block_corner,
    opacity_at,
    plan_batch,
    scratch,
    strip_start,
)
from .lanes import LANES, filled, load, store, store_sums, take_ticket, where
from .projection import BLUE, DOWN, GREEN, NEARNESS, PEAK, REACH_X, REACH_Y, RED, X, Y
from .tiles import INDEX_MASK, TILE, Tiles, tile_range

# A row sums over one footprint's pixels in one tile. With q the gradient of its log opacity at a pixel, they are
# q, q across, q down; q across², q across down, q down²; the gradients of its colour and nearness; |q|; its weight.
ROW = 12
BY_LOG_OPACITY, FIRST_MOMENTS, SECOND_MOMENTS, BY_COLOUR, BY_NEARNESS, STRAIN, WEIGHT = 0, 1, 3, 6, 9, 10, 11
_OWED, _KEPT = PLANES, PLANES + 1


def footprint_gradients(
    footprints: Floats, tiles: Tiles, ends: Ints, planes: Floats, by_planes: Floats
) -> tuple[Floats, Ints]:
    """Rows, splat after splat, and where each splat's rows start (splats + 1,).

    No two tiles write to one row, so the sums do not depend on the number of threads or on their timing.
    """
    first_rows = np.zeros(len(footprints) + 1, np.int64)
    np.cumsum(tiles.spans, out=first_rows[1:])
    rows = np.empty((first_rows[-1] + 1, ROW), np.float32)  # one to spare, for loads that overrun the last
    work = np.zeros(1, np.int64), tiles.busiest, tiles.entries, tiles.starts, ends
    on_all_cores(_unblend, *work, footprints, planes, by_planes, first_rows, rows, *scratch(_KEPT))
    return rows, first_rows


@kernel
def _unblend(
    part: int,
    _: int,
    tickets: Ints,
    busiest: Ints,
    entries: Ints,
    starts: Ints,
    ends: Ints,
    footprints: Floats,
    planes: Floats,
    by_planes: Floats,
    first_rows: Ints,
    rows: Floats,
    states: Floats,
    plans: Ints,
) -> None:
    state, plan, tile_rows, columns = states[part], plans[part], planes.shape[1] // TILE, planes.shape[2] // TILE
    while True:
        ticket = take_ticket(tickets)
        if ticket >= len(busiest):
            return
        tile = busiest[ticket]
        row, column = tile // columns, tile % columns
        _start_tile(planes, by_planes, column * TILE, row * TILE, state)
        for first in range(starts[tile], starts[tile + 1], BATCH):
            last = min(first + BATCH, starts[tile + 1])
            if first < ends[tile]:
                plan_batch(footprints, entries, first, last, column * TILE, row * TILE, plan)
            for entry in range(last - first):
                splat = entries[first + entry] & INDEX_MASK
                footprint = footprints[splat]
                left, right = tile_range(footprint[X], footprint[REACH_X], columns)
                top, _bottom = tile_range(footprint[Y], footprint[REACH_Y], tile_rows)
                own_row = first_rows[splat] + (row - top) * (right - left) + column - left
                if first >= ends[tile]:
                    plan[entry, 2 * LANES + 1] = 0
                _unblend_footprint(footprint, plan[entry], column * TILE, row * TILE, state, rows, own_row)


@inlined
def _start_tile(planes: Floats, by_planes: Floats, left: int, top: int, state: Floats) -> None:
    for block in range(BLOCKS):
        x, y = block_corner(block, left, top)
        owed = filled(0.0)
        for plane in range(PLANES):
            for lane in range(LANES):
                at = plane, np.uint64(y + lane // STRIP), np.uint64(x + lane % STRIP)
                state[block, plane, lane], state[block, _OWED, lane] = by_planes[at], planes[at]
            owed += load(state, (block * _KEPT + plane) * LANES) * load(state, (block * _KEPT + _OWED) * LANES)
        store(state, (block * _KEPT + CLEAR) * LANES, filled(1.0))
        store(state, (block * _KEPT + _OWED) * LANES, owed)


@inlined
def _unblend_footprint(
    footprint: Floats, plan: Ints, left: int, top: int, state: Floats, rows: Floats, row: int
) -> None:
    red, green, blue, nearness = footprint[RED], footprint[GREEN], footprint[BLUE], footprint[NEARNESS]
    step = filled(footprint[DOWN]) * BLOCK_ROWS
    total = total_a = total_d = total_aa = total_ad = total_dd = filled(0.0)
    by_red = by_green = by_blue = by_nearness = strain = weights = filled(0.0)
    for strip in range(np.uint32(plan[2 * LANES]), np.uint32(plan[2 * LANES + 1])):
        first, last = plan[strip], plan[LANES + strip]
        across, down = strip_start(footprint, left + strip * STRIP, top + first * BLOCK_ROWS)
        ridge = footprint[PEAK] - across * across
        at, end = (strip * BLOCKS_DOWN + first) * _KEPT * LANES, (strip * BLOCKS_DOWN + last) * _KEPT * LANES
        in_strip = in_strip_d = filled(0.0)
        coming = opacity_at(ridge - down * down)
        while at < end:
            clear = load(state, at + CLEAR * LANES)
            opacity = where(clear > DARK, coming)
            coming = opacity_at(ridge - (down + step) * (down + step))
            weight = clear * opacity
            store(state, at + CLEAR * LANES, clear - weight)
            pull_red, pull_green = load(state, at), load(state, at + LANES)
            pull_blue, pull_nearness = load(state, at + 2 * LANES), load(state, at + 3 * LANES)
            own = weight * (pull_red * red + pull_green * green + pull_blue * blue + pull_nearness * nearness)
            owed = load(state, at + _OWED * LANES) - own
            store(state, at + _OWED * LANES, owed)
            by_red += weight * pull_red
            by_green += weight * pull_green
            by_blue += weight * pull_blue
            by_nearness += weight * pull_nearness
            weights += weight
            pull = own - owed * (opacity / (1.0 - opacity))
            strain += abs(pull)
            in_strip += pull
            in_strip_d += pull * down
            total_dd += pull * down * down
            down += step
            at += _KEPT * LANES
        total += in_strip
        total_a += in_strip * across
        total_aa += in_strip * across * across
        total_d += in_strip_d
        total_ad += in_strip_d * across
    store_sums(rows, row * ROW, (total, total_a, total_d, total_aa, total_ad, total_dd, by_red, by_green))
    store_sums(rows, row * ROW + BY_COLOUR + 2, (by_blue, by_nearness, strain, weights))
