"""The backward pass of `blending`. It also runs front to back, and keeps what the splats behind still owe the loss."""

import numpy as np

from ...contract.arrays import Floats, Ints
from ..kernels import inlined, kernel
from ..threads import THREADS, on_all_cores
from .blending import (
    BATCH,
    BLOCKS,
    CLEAR,
    DARK,
    PLANES,
    STRIP,
    WORDS,
    Blended,
    block_corner,
    falloff_in_block,
    falloff_in_tile,
    opacity_at,
    scratch,
)
from .lanes import LANES, filled, load, lowest_bit, store, store_sums, take_ticket, where
from .projection import BLUE, GREEN, NEARNESS, PEAK, REACH_X, REACH_Y, RED, X, Y
from .tiles import INDEX_MASK, TILE, Tiles, tile_range

# A row sums over one footprint's pixels in one tile. With q the gradient of its log opacity at a pixel, they are
# q, q across, q down; q across², q across down, q down²; the gradients of its colour and nearness; |q|; its weight.
ROW = 12
BY_LOG_OPACITY, FIRST_MOMENTS, SECOND_MOMENTS, BY_COLOUR, BY_NEARNESS, STRAIN, WEIGHT = 0, 1, 3, 6, 9, 10, 11
_OWED, _KEPT = PLANES, PLANES + 1


def footprint_gradients(footprints: Floats, tiles: Tiles, blended: Blended, by_planes: Floats) -> tuple[Floats, Ints]:
    """Rows, splat after splat, and where each splat's rows start (splats + 1,).

    No two tiles write to one row, so the sums do not depend on the number of threads or on their timing.
    """
    first_rows = np.zeros(len(footprints) + 1, np.int64)
    np.cumsum(tiles.spans, out=first_rows[1:])
    rows = np.empty((first_rows[-1] + 1, ROW), np.float32)  # one to spare, for loads that overrun the last
    work = np.zeros(1, np.int64), tiles.busiest, tiles.entries, tiles.starts, blended.masks
    places = np.empty((THREADS, BATCH), np.int64)
    on_all_cores(_unblend, *work, footprints, blended.planes, by_planes, first_rows, rows, scratch(_KEPT), places)
    return rows, first_rows


@kernel
def _unblend(
    part: int,
    _: int,
    tickets: Ints,
    busiest: Ints,
    entries: Ints,
    starts: Ints,
    masks: Ints,
    footprints: Floats,
    planes: Floats,
    by_planes: Floats,
    first_rows: Ints,
    rows: Floats,
    states: Floats,
    places: Ints,
) -> None:
    state, own_rows, tile_rows, columns = states[part], places[part], planes.shape[1] // TILE, planes.shape[2] // TILE
    while True:
        ticket = take_ticket(tickets)
        if ticket >= len(busiest):
            return
        tile = busiest[ticket]
        row, column = tile // columns, tile % columns
        _start_tile(planes, by_planes, column * TILE, row * TILE, state)
        for first in range(starts[tile], starts[tile + 1], BATCH):
            last = min(first + BATCH, starts[tile + 1])
            for entry in range(last - first):
                splat = entries[first + entry] & INDEX_MASK
                left, right = tile_range(footprints[splat, X], footprints[splat, REACH_X], columns)
                top, _bottom = tile_range(footprints[splat, Y], footprints[splat, REACH_Y], tile_rows)
                own_rows[entry] = first_rows[splat] + (row - top) * (right - left) + column - left
            for entry in range(last - first):
                footprint, mask = footprints[entries[first + entry] & INDEX_MASK], masks[first + entry]
                _unblend_footprint(footprint, mask, column * TILE, row * TILE, state, rows, own_rows[entry])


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
    footprint: Floats, mask: Ints, left: int, top: int, state: Floats, rows: Floats, row: int
) -> None:
    red, green, blue, nearness = footprint[RED], footprint[GREEN], footprint[BLUE], footprint[NEARNESS]
    falloff, peak = falloff_in_tile(footprint, left, top), footprint[PEAK]
    total = total_a = total_d = total_aa = total_ad = total_dd = filled(0.0)
    by_red = by_green = by_blue = by_nearness = strain = weights = filled(0.0)
    for word in range(WORDS):
        bits = mask[word]
        while bits:
            block = 64 * word + lowest_bit(bits)
            bits &= bits - 1
            across, down = falloff_in_block(falloff, block)
            at = block * _KEPT * LANES
            clear = load(state, at + CLEAR * LANES)
            opacity = where(clear > DARK, opacity_at(peak - across * across - down * down))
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
            pull_a, pull_d = pull * across, pull * down
            total, total_a, total_d = total + pull, total_a + pull_a, total_d + pull_d
            total_aa += pull_a * across
            total_ad += pull_a * down
            total_dd += pull_d * down
    store_sums(rows, row * ROW, (total, total_a, total_d, total_aa, total_ad, total_dd, by_red, by_green))
    store_sums(rows, row * ROW + BY_COLOUR + 2, (by_blue, by_nearness, strain, weights))
