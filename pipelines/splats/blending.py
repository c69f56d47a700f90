"""Blends each tile's footprints front to back.

A tile is cut into strips four pixels wide, and a strip into blocks of one pixel a lane. A footprint visits only the
blocks that its ellipse touches.
"""

import math

import numpy as np

from ...contract.arrays import Floats, Ints
from ..kernels import inlined, kernel
from ..threads import THREADS, on_all_cores
from .lanes import LANES, Lanes, anywhere, filled, load, store, take_ticket, where
from .projection import ACROSS, BLUE, DOWN, FAINTEST, GREEN, NEARNESS, PEAK, REACH_X, REACH_Y, RED, SHEAR, X, Y
from .tiles import INDEX_MASK, TILE, Tiles

PLANES = 5  # red, green, blue, nearness, and the share of light that passes every splat
CLEAR = 4
OPAQUE, DARK = 0.99, 1e-4  # as viewers draw: the most that a splat stops, and the light at which a pixel is done

STRIP = 4
BLOCK_ROWS = LANES // STRIP
BLOCKS_DOWN = TILE // BLOCK_ROWS
BLOCKS = TILE * TILE // LANES
BATCH = 64  # entries planned at once, and between two checks for a finished tile
_LANE = np.arange(LANES, dtype=np.float32)
LANE_PLACES = np.stack([_LANE % STRIP, _LANE // STRIP, _LANE * STRIP])  # x and y in a block; x of a strip a lane

# 2 ** power is the eighth power of this polynomial, to 3e-5, for every power that is drawn.
_ROOT = tuple(
    np.polynomial.Chebyshev.interpolate(lambda power: 2 ** (power / 8), 4, [FAINTEST, 0])
    .convert(kind=np.polynomial.Polynomial)
    .coef
)


def blend(footprints: Floats, tiles: Tiles, rows: int, columns: int) -> tuple[Floats, Ints]:
    """The planes (PLANES, rows * TILE, columns * TILE) over black, and where in its entries each tile was finished."""
    planes, ends = np.empty((PLANES, rows * TILE, columns * TILE), np.float32), np.empty(rows * columns, np.int64)
    work = np.zeros(1, np.int64), tiles.busiest, tiles.entries, tiles.starts, ends
    on_all_cores(_blend, *work, footprints, planes, *scratch(PLANES))
    return planes, ends


def scratch(planes: int) -> tuple[Floats, Ints]:
    """Each thread's tile, block by block and aligned to cache lines, and its plan for a batch."""
    size = THREADS * BLOCKS * planes * LANES
    room = np.empty(size + 16, np.float32)
    state = room[-room.ctypes.data // 4 % 16 :][:size].reshape(THREADS, BLOCKS, planes, LANES)
    return state, np.empty((THREADS, BATCH, 2 * LANES + 2), np.int32)


@kernel
def plan_batch(footprints: Floats, entries: Ints, first: int, last: int, left: int, top: int, plan: Ints) -> None:
    """For each entry: every strip's first block, every strip's last, and the first and last strip.

    Planning apart from blending keeps square roots and cache misses out of the way of the loops that they steer.
    """
    for entry in range(last - first):
        footprint = footprints[entries[first + entry] & INDEX_MASK]
        x, y = footprint[X] - np.float32(left), footprint[Y] - np.float32(top)
        dx = load(LANE_PLACES, 2 * LANES) + (STRIP - 1) / 2 - x
        nearest = max(abs(dx) - (STRIP - 1) / 2, 0.0) * footprint[ACROSS]
        stretch = 1.0 / filled(footprint[DOWN])
        middle = y - dx * footprint[SHEAR] * stretch
        room = math.sqrt(max(filled(footprint[PEAK]) - FAINTEST - nearest * nearest, 0.0))
        half = (room + abs(filled(footprint[SHEAR])) * ((STRIP - 1) / 2)) * stretch
        low = min(max(max(middle - half, y - footprint[REACH_Y]), 0.0), TILE)
        high = max(min(min(middle + half, y + footprint[REACH_Y]), TILE - 1), -1.0)
        store(plan, entry * plan.shape[1], math.ceil(low) * (1 / BLOCK_ROWS))
        store(plan, entry * plan.shape[1] + LANES, high * (1 / BLOCK_ROWS) + 1.0)
        plan[entry, 2 * LANES] = max(int(x - footprint[REACH_X] + np.float32(1)), 0) // STRIP
        plan[entry, 2 * LANES + 1] = min(int(x + footprint[REACH_X]), TILE - 1) // STRIP + 1


@inlined
def strip_start(footprint: Floats, x: int, y: int) -> tuple[Lanes, Lanes]:
    """`across` and `down` in the block whose first pixel is at (x, y)."""
    dx = load(LANE_PLACES, 0) + (np.float32(x) - footprint[X])
    dy = load(LANE_PLACES, LANES) + (np.float32(y) - footprint[Y])
    return dx * footprint[ACROSS], dx * footprint[SHEAR] + dy * footprint[DOWN]


@inlined
def opacity_at(power: Lanes) -> Lanes:
    root = (((_ROOT[4] * power + _ROOT[3]) * power + _ROOT[2]) * power + _ROOT[1]) * power + _ROOT[0]
    root *= root
    root *= root
    return where(power > FAINTEST, min(root * root, OPAQUE))


@inlined
def block_corner(block: int, left: int, top: int) -> tuple[int, int]:
    return left + block // BLOCKS_DOWN * STRIP, top + block % BLOCKS_DOWN * BLOCK_ROWS


@kernel
def _blend(
    part: int,
    _: int,
    tickets: Ints,
    busiest: Ints,
    entries: Ints,
    starts: Ints,
    ends: Ints,
    footprints: Floats,
    planes: Floats,
    states: Floats,
    plans: Ints,
) -> None:
    state, plan, columns = states[part], plans[part], planes.shape[2] // TILE
    while True:
        ticket = take_ticket(tickets)
        if ticket >= len(busiest):
            return
        tile = busiest[ticket]
        left, top = tile % columns * TILE, tile // columns * TILE
        for block in range(BLOCKS):
            for plane in range(PLANES):
                store(state, (block * PLANES + plane) * LANES, filled(1.0 if plane == CLEAR else 0.0))
        first = starts[tile]
        while first < starts[tile + 1] and _lit(state):
            last = min(first + BATCH, starts[tile + 1])
            plan_batch(footprints, entries, first, last, left, top, plan)
            for entry in range(last - first):
                _blend_footprint(footprints[entries[first + entry] & INDEX_MASK], plan[entry], left, top, state)
            first = last
        ends[tile] = first
        for block in range(BLOCKS):
            x, y = block_corner(block, left, top)
            for plane in range(PLANES):
                for lane in range(LANES):
                    planes[plane, np.uint64(y + lane // STRIP), np.uint64(x + lane % STRIP)] = state[block, plane, lane]


@inlined
def _lit(state: Floats) -> bool:
    block = 0
    while block < BLOCKS and not anywhere(load(state, (block * PLANES + CLEAR) * LANES) > DARK):
        block += 1
    return block < BLOCKS


@inlined
def _blend_footprint(footprint: Floats, plan: Ints, left: int, top: int, state: Floats) -> None:
    red, green, blue, nearness = footprint[RED], footprint[GREEN], footprint[BLUE], footprint[NEARNESS]
    step = filled(footprint[DOWN]) * BLOCK_ROWS
    for strip in range(np.uint32(plan[2 * LANES]), np.uint32(plan[2 * LANES + 1])):
        first, last = plan[strip], plan[LANES + strip]
        across, down = strip_start(footprint, left + strip * STRIP, top + first * BLOCK_ROWS)
        ridge = footprint[PEAK] - across * across
        at, end = (strip * BLOCKS_DOWN + first) * PLANES * LANES, (strip * BLOCKS_DOWN + last) * PLANES * LANES
        opacity = opacity_at(ridge - down * down)
        while at < end:
            clear = load(state, at + CLEAR * LANES)
            weight = where(clear > DARK, clear) * opacity
            down += step
            opacity = opacity_at(ridge - down * down)  # a block ahead, so that nothing waits for it
            store(state, at, load(state, at) + weight * red)
            store(state, at + LANES, load(state, at + LANES) + weight * green)
            store(state, at + 2 * LANES, load(state, at + 2 * LANES) + weight * blue)
            store(state, at + 3 * LANES, load(state, at + 3 * LANES) + weight * nearness)
            store(state, at + CLEAR * LANES, clear - weight)
            at += PLANES * LANES
