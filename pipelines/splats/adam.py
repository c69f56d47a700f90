"""Adam for the splats that a view saw. The others, and their moments, are left alone.

The higher harmonics have no moments, and are scaled by those of their colour. With their own, a term that is nearly
zero from every view would move as fast as any other, and show as a wrong colour just off the path.
"""

import math

from ...contract.arrays import Floats, Ints
from ..kernels import inlined, kernel
from .lanes import LANES, Lanes, anywhere, filled, gather, load, store, take_ticket, where
from .projection import ACROSS, DOWN, EYE, FOOTPRINT, PEAK, field_vector, lens_vector
from .table import CENTRE, CHUNKS_A_TURN, HARMONICS, LOG_SCALE, LOGIT, PLAIN_FIELDS
from .vectors import dot, mixed

# With so short a memory of squares, the first steps are of the right size without a correction for bias.
MOMENTUM, MEMORY, EPSILON = 0.9, 0.99, 1e-7
LONGEST = 5.0  # times a splat's middle axis: needles that fit one view are streaks in the next
MOST_LOGIT = 6.0
WELL_SHOWN = 0.04  # the share of a splat that must be visible for it to move at the full rate

_LOG_2, _LOG_LONGEST, _LEAST_SQUARE = math.log(2), math.log(LONGEST), EPSILON**2
AREA = math.pi / _LOG_2  # under 2 ** -(across ** 2 + down ** 2)

USES = 3
TOTAL_STRAIN, GREATEST_WEIGHT, SIGHTINGS = range(USES)


@kernel
def descend(
    _part: int,
    _parts: int,
    tickets: Ints,
    table: Floats,
    moments: Floats,
    uses: Floats,
    widest: Floats,
    footprints: Floats,
    gradients: Floats,
    weight: Floats,
    strain: Floats,
    rates: Floats,
    fading: float,
    lens: Floats,
) -> None:
    """One step. `rates` has one a field; a centre's is in units of its distance from the camera.

    `moments` is a table of twice the PLAIN_FIELDS, `uses` one of USES, and `widest` one of the greatest log scale.
    `fading` is taken off each logit.
    """
    fields = table.shape[1]
    while True:
        first = take_ticket(tickets) * CHUNKS_A_TURN
        if first >= len(table):
            return
        for chunk in range(first, min(first + CHUNKS_A_TURN, len(table))):
            drawn = load(weight, chunk * LANES)
            if not anywhere(drawn > 0.0):
                continue
            start, pace = chunk * fields * LANES, pace_of(footprints, chunk, drawn)
            step_plain_fields(table, start, moments, chunk, gradients, start, drawn, pace, rates, lens)
            for channel in range(HARMONICS, PLAIN_FIELDS):
                scale = harmonic_pace(moments, chunk, channel, pace)
                for field in range(channel + 3, fields, 3):
                    at = start + field * LANES
                    store(table, at, load(table, at) - where(drawn > 0.0, load(gradients, at)) * scale * rates[field])
            restrain(table, start, where(drawn > 0.0, 1.0), load(widest, chunk * LANES), fading)
            note_use(uses, chunk, drawn, load(strain, chunk * LANES))


@inlined
def step_plain_fields(
    table: Floats,
    start: int,
    moments: Floats,
    chunk: int,
    gradients: Floats,
    first_gradient: int,
    drawn: Lanes,
    pace: Lanes,
    rates: Floats,
    lens: Floats,
) -> None:
    ray = mixed(field_vector(table, start, CENTRE), filled(1.0), lens_vector(lens, EYE), filled(-1.0))
    distance, seen = math.sqrt(dot(ray, ray)), where(drawn > 0.0, 1.0)
    for field in range(PLAIN_FIELDS):
        at, own = start + field * LANES, 2 * (chunk * PLAIN_FIELDS + field) * LANES
        gradient = where(drawn > 0.0, load(gradients, first_gradient + field * LANES))
        mean, square = load(moments, own), load(moments, own + LANES)
        mean += seen * (1.0 - MOMENTUM) * (gradient - mean + 1e-20)  # never small enough to be denormal
        square += seen * (1.0 - MEMORY) * (gradient * gradient - square + _LEAST_SQUARE)
        rate = (pace * distance if field < LOG_SCALE else pace) * rates[field]
        store(table, at, load(table, at) - rate * mean / math.sqrt(square + _LEAST_SQUARE))
        store(moments, own, mean)
        store(moments, own + LANES, square)


@inlined
def harmonic_pace(moments: Floats, chunk: int, channel: int, pace: Lanes) -> Lanes:
    """`channel` is the field of a constant harmonic."""
    return pace / math.sqrt(load(moments, (2 * (chunk * PLAIN_FIELDS + channel) + 1) * LANES) + _LEAST_SQUARE)


@inlined
def note_use(uses: Floats, chunk: int, drawn: Lanes, strain: Lanes) -> None:
    use = chunk * USES * LANES
    store(uses, use + TOTAL_STRAIN * LANES, load(uses, use + TOTAL_STRAIN * LANES) + strain)
    store(uses, use + GREATEST_WEIGHT * LANES, max(load(uses, use + GREATEST_WEIGHT * LANES), drawn))
    store(uses, use + SIGHTINGS * LANES, load(uses, use + SIGHTINGS * LANES) + where(drawn > 0.0, 1.0))


@inlined
def pace_of(footprints: Floats, chunk: int, drawn: Lanes) -> Lanes:
    """Adam takes full steps however faint the gradient, so a splat that is nearly hidden would run wild."""
    first = chunk * LANES * FOOTPRINT
    opacity = math.exp(_LOG_2 * gather(footprints, first + PEAK, FOOTPRINT))
    narrowness = gather(footprints, first + ACROSS, FOOTPRINT) * gather(footprints, first + DOWN, FOOTPRINT)
    shown = drawn * narrowness / (AREA * opacity)
    return where(drawn > 0.0, min(shown * (1.0 / WELL_SHOWN), 1.0))


@inlined
def restrain(table: Floats, start: int, seen: Lanes, widest: Lanes, fading: float) -> None:
    a, b, c = field_vector(table, start, LOG_SCALE)
    middle = max(min(a, b), min(max(a, b), c))
    most = min(middle + _LOG_LONGEST, widest) + (1.0 - seen) * 100.0
    for axis in range(3):
        at = start + (LOG_SCALE + axis) * LANES
        store(table, at, min(load(table, at), most))
    store(table, start + LOGIT * LANES, min(load(table, start + LOGIT * LANES) - seen * fading, MOST_LOGIT))
