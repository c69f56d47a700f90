"""The kernels with a thread for each splat. Their mathematics is the CPU's, on a table of WARP lanes."""

from typing import Annotated, Any

import numpy as np

from ....contract.splats import CONSTANT_HARMONIC
from ..adam import harmonic_pace, note_use, pace_of, restrain, step_plain_fields
from ..blending_gradients import ROW, STRAIN, WEIGHT
from ..projection import (
    FOOTPRINT,
    LENS,
    REACH_X,
    REACH_Y,
    field_vector,
    footprint_of,
    harmonic_basis,
    in_camera,
    outline,
)
from ..projection_gradients import by_colours, store_shape_gradients, store_vector, summed
from ..table import CENTRE, HARMONICS, PLAIN_FIELDS
from ..vectors import mixed
from .kernel import Parameter, Real, Reals, Whole, Wholes, in_blocks_of
from .tiles import LARGE_COUNT, is_large
from .warps import WARP, add_at, add_sums, cuda, load, store, unsigned, whole

BLOCK = 128  # splats; a table holds whole blocks
SPREAD = 16  # rows that the warps' sums are spread over, so that their atomics do not queue
TERMS = 16  # the most harmonics a colour has. Loops run over all, to be unrolled, so that the basis stays in registers
RATES = PLAIN_FIELDS + 1  # the last is that of all higher harmonics
_PITCH = FOOTPRINT + 1  # odd, so that no two lanes meet in a bank of shared memory
_STAGED = BLOCK * _PITCH

Lens = Annotated[Any, Parameter("float32", LENS)]
Rates = Annotated[Any, Parameter("float32", RATES)]


def _chunk() -> int:
    return cuda.blockIdx.x * (BLOCK // WARP) + (cuda.threadIdx.x >> 5)


@in_blocks_of(BLOCK)
def project(
    table: Reals, fields: Whole, lens: Lens, footprints: Reals, sums: Reals, tally: Wholes, large: Wholes
) -> None:
    """Also clears each splat's `sums`, and lists the `large` footprints."""
    staged = cuda.shared.array(_STAGED, np.float32)
    thread, first, start = cuda.threadIdx.x, cuda.blockIdx.x * BLOCK, _chunk() * fields * WARP
    centre = field_vector(table, start, CENTRE)
    shape, colour = outline(table, start, lens, in_camera(centre, lens)), (0.5, 0.5, 0.5)
    if shape[REACH_X] > 0.0:
        basis = harmonic_basis(centre, lens)
        for term in range(TERMS):
            if HARMONICS + 3 * term < fields:
                colour = mixed(colour, 1.0, field_vector(table, start, HARMONICS + 3 * term), basis[term])
        if is_large(shape[REACH_X], shape[REACH_Y]):
            large[add_at(tally, LARGE_COUNT, whole(1))] = first + thread
    footprint = footprint_of(shape, colour)
    for field in range(FOOTPRINT):
        staged[unsigned(thread * _PITCH + field)] = footprint[field]
    cuda.syncthreads()
    for turn in range(FOOTPRINT):  # through shared memory, so that a warp writes whole lines
        at = turn * BLOCK + (thread & (BLOCK - 1))
        footprints[first * FOOTPRINT + at] = staged[unsigned(at + at // FOOTPRINT)]
        sums[first * ROW + at] = 0.0


@in_blocks_of(BLOCK)
def unproject(
    table: Reals,
    fields: Whole,
    lens: Lens,
    footprints: Reals,
    sums: Reals,
    by_table: Reals,
    weight: Reals,
    by_pose: Reals,
) -> None:
    """`by_table` has only the PLAIN_FIELDS. `by_pose` is (SPREAD, 2, 4), for the turn and the shift."""
    chunk = _chunk()
    totals, into = (sums, chunk * WARP * ROW, ROW), chunk * PLAIN_FIELDS * WARP
    drawn = summed(totals, WEIGHT)
    store(weight, chunk * WARP, drawn)
    turn = shift = 0.0, 0.0, 0.0
    if drawn > 0.0:
        pull = by_colours(footprints, chunk, totals)
        torque, swing, shift = store_shape_gradients(table, chunk * fields * WARP, lens, totals, by_table, into)
        store_vector(by_table, into, HARMONICS, pull, CONSTANT_HARMONIC)
        turn = mixed(torque, 1.0, swing, 1.0)
    row = 8 * (chunk & (SPREAD - 1))
    add_sums(by_pose, row, turn[0], turn[1], turn[2], 0.0)
    add_sums(by_pose, row + 4, shift[0], shift[1], shift[2], 0.0)


@in_blocks_of(BLOCK)
def descend(
    table: Reals,
    fields: Whole,
    lens: Lens,
    moments: Reals,
    uses: Reals,
    widest: Reals,
    footprints: Reals,
    sums: Reals,
    by_table: Reals,
    weight: Reals,
    rates: Rates,
    fading: Real,
) -> None:
    """A splat that was not drawn costs one load. The higher harmonics' gradients follow from the constant one's."""
    chunk = _chunk()
    drawn = load(weight, chunk * WARP)
    if not drawn > 0.0:
        return
    start, first_gradient = chunk * fields * WARP, chunk * PLAIN_FIELDS * WARP
    centre, pace = field_vector(table, start, CENTRE), pace_of(footprints, chunk, drawn)
    step_plain_fields(table, start, moments, chunk, by_table, first_gradient, drawn, pace, rates, lens)
    restrain(table, start, 1.0, load(widest, chunk * WARP), fading)
    note_use(uses, chunk, drawn, summed((sums, chunk * WARP * ROW, ROW), STRAIN))
    if fields > PLAIN_FIELDS:
        red, green, blue = field_vector(by_table, first_gradient, HARMONICS)
        rate, basis = rates[PLAIN_FIELDS] * pace * (-1.0 / CONSTANT_HARMONIC), harmonic_basis(centre, lens)
        step = (
            red * harmonic_pace(moments, chunk, HARMONICS, rate),
            green * harmonic_pace(moments, chunk, HARMONICS + 1, rate),
            blue * harmonic_pace(moments, chunk, HARMONICS + 2, rate),
        )
        for term in range(1, TERMS):
            field = HARMONICS + 3 * term
            if field < fields:
                store_vector(table, start, field, mixed(field_vector(table, start, field), 1.0, step, basis[term]), 1.0)
