"""Adam for the splats that a view saw. The others, and their moments, are left alone.

The higher harmonics have no moments, and are scaled by those of their colour. With their own, a term that is nearly
zero from every view would move as fast as any other, and show as a wrong colour just off the path.
"""

import math

import numpy as np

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
            start, seen = chunk * fields * LANES, where(drawn > 0.0, 1.0)
            ray = mixed(field_vector(table, start, CENTRE), filled(1.0), lens_vector(lens, EYE), filled(-1.0))
            distance, pace = math.sqrt(dot(ray, ray)), _pace(footprints, chunk, drawn)
            for field in range(PLAIN_FIELDS):
                at, own = start + field * LANES, 2 * (chunk * PLAIN_FIELDS + field) * LANES
                gradient = where(drawn > 0.0, load(gradients, at))
                mean, square = load(moments, own), load(moments, own + LANES)
                mean += seen * (1 - MOMENTUM) * (gradient - mean + 1e-20)  # never small enough to be denormal
                square += seen * (1 - MEMORY) * (gradient * gradient - square + EPSILON**2)
                rate = (pace * distance if field < LOG_SCALE else pace) * rates[field]
                store(table, at, load(table, at) - rate * mean / math.sqrt(square + EPSILON**2))
                store(moments, own, mean)
                store(moments, own + LANES, square)
            for channel in range(HARMONICS, PLAIN_FIELDS):
                square = load(moments, (2 * (chunk * PLAIN_FIELDS + channel) + 1) * LANES)
                scale = pace / math.sqrt(square + EPSILON**2)
                for field in range(channel + 3, fields, 3):
                    at = start + field * LANES
                    store(table, at, load(table, at) - where(drawn > 0.0, load(gradients, at)) * scale * rates[field])
            _restrain(table, start, seen, load(widest, chunk * LANES), fading)
            use = chunk * USES * LANES
            store(
                uses, use + TOTAL_STRAIN * LANES, load(uses, use + TOTAL_STRAIN * LANES) + load(strain, chunk * LANES)
            )
            store(uses, use + GREATEST_WEIGHT * LANES, max(load(uses, use + GREATEST_WEIGHT * LANES), drawn))
            store(uses, use + SIGHTINGS * LANES, load(uses, use + SIGHTINGS * LANES) + seen)


@inlined
def _pace(footprints: Floats, chunk: int, drawn: Lanes) -> Lanes:
    """Adam takes full steps however faint the gradient, so a splat that is nearly hidden would run wild."""
    first = chunk * LANES * FOOTPRINT
    opacity = math.exp(math.log(2) * gather(footprints, first + PEAK, FOOTPRINT))
    narrowness = gather(footprints, first + ACROSS, FOOTPRINT) * gather(footprints, first + DOWN, FOOTPRINT)
    shown = drawn * narrowness / (math.pi / math.log(2) * opacity)
    return where(drawn > 0.0, min(shown * (1 / WELL_SHOWN), 1.0))


@inlined
def _restrain(table: Floats, start: int, seen: Lanes, widest: Lanes, fading: float) -> None:
    a, b, c = field_vector(table, start, LOG_SCALE)
    middle = max(min(a, b), min(max(a, b), c))
    most = min(middle + np.log(LONGEST), widest) + (1.0 - seen) * 100.0
    for axis in range(3):
        at = start + (LOG_SCALE + axis) * LANES
        store(table, at, min(load(table, at), most))
    store(table, start + LOGIT * LANES, min(load(table, start + LOGIT * LANES) - seen * fading, MOST_LOGIT))
