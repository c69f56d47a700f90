"""The backward pass of `projection`: from the footprints' gradients to those of the splats and of the camera."""

import math
from typing import NamedTuple

import numpy as np

from ...contract.arrays import Floats, Ints
from ..kernels import inlined, kernel
from ..threads import THREADS, on_all_cores
from .blending_gradients import (
    BY_COLOUR,
    BY_LOG_OPACITY,
    BY_NEARNESS,
    FIRST_MOMENTS,
    ROW,
    SECOND_MOMENTS,
    STRAIN,
    WEIGHT,
)
from .lanes import LANES, Lanes, filled, gather, load, store, store_sums, take_ticket, where
from .projection import (
    FOCAL,
    FOOTPRINT,
    HALF_LOG2_E,
    NEAR,
    RED,
    axes_in_camera,
    falloff_of,
    field_vector,
    harmonic_basis,
    in_camera,
    lens_vector,
    picture_axis,
)
from .table import CENTRE, CHUNKS_A_TURN, HARMONICS, LOG_SCALE, LOGIT, ROTATION
from .vectors import Vector, cross, dot, mixed, product

_PADDED_ROW = 16
Sums = tuple[Floats, int, int]  # each splat's rows, added up: where a chunk's start, and the step from lane to lane


class Gradients(NamedTuple):
    table: Floats  # shaped like the splats' table; undefined in chunks where no splat has weight
    pose: Floats  # (6,), for a turn (as a rotation vector) and a shift applied after world_to_camera
    weight: Floats  # (chunks, LANES): how many pixels' worth each splat adds to the picture
    strain: Floats  # (chunks, LANES): how hard its pixels pull at each splat, whichever way


def splat_gradients(table: Floats, lens: Floats, footprints: Floats, rows: Floats, first_rows: Ints) -> Gradients:
    by_table, usage = np.empty_like(table), np.empty((2, len(table), LANES), np.float32)
    by_pose = np.empty((-(-len(table) // CHUNKS_A_TURN), 8), np.float32)
    sums = np.empty((THREADS, LANES, _PADDED_ROW), np.float32)
    on_all_cores(
        _unproject, np.zeros(1, np.int64), table, lens, footprints, rows, first_rows, sums, by_table, by_pose, usage
    )
    return Gradients(by_table, by_pose[:, :6].sum(0), usage[0], usage[1])


@inlined
def summed(sums: Sums, field: int) -> Lanes:
    return gather(sums[0], sums[1] + field, sums[2])


@inlined
def _summed_three(sums: Sums, field: int) -> Vector:
    return summed(sums, field), summed(sums, field + 1), summed(sums, field + 2)


@inlined
def store_vector(table: Floats, start: int, field: int, vector: Vector, factor: Lanes) -> None:
    for axis in range(3):
        store(table, start + (field + axis) * LANES, vector[axis] * factor)


@inlined
def _to_world(lens: Floats, vector: Vector) -> Vector:
    partial = mixed(lens_vector(lens, 0), vector[0], lens_vector(lens, 3), vector[1])
    return mixed(partial, filled(1.0), lens_vector(lens, 6), vector[2])


@inlined
def _by_footprint(sums: Sums, wide: Vector, tall: Vector) -> tuple[Lanes, Lanes, Vector, Vector]:
    """The gradients of a footprint's x, y, `wide` and `tall`, from its moments."""
    across, shear, down = falloff_of(wide, tall)
    across, shear, down = across * (1.0 / HALF_LOG2_E), shear * (1.0 / HALF_LOG2_E), down * (1.0 / HALF_LOG2_E)
    (a, d, _), (aa, ad, dd) = _summed_three(sums, FIRST_MOMENTS), _summed_three(sums, SECOND_MOMENTS)
    xx = across * (across * aa + 2.0 * shear * ad) + shear * shear * dd
    xy, yy = down * (across * ad + shear * dd), down * down * dd
    return across * a + shear * d, down * d, mixed(wide, xx, tall, xy), mixed(wide, xy, tall, yy)


@inlined
def _by_shape(table: Floats, start: int, lens: Floats, sums: Sums, local: Vector) -> tuple[Vector, Vector, Vector]:
    """The gradients of a splat's centre and of a turn of its axes, in the camera's frame, and of its log scales."""
    nearness, axes = 1.0 / max(local[2], NEAR), axes_in_camera(table, start, lens)
    wide, slope_x = picture_axis(axes[0], axes[2], local[0], nearness, lens, np.int64(0))
    tall, slope_y = picture_axis(axes[1], axes[2], local[1], nearness, lens, np.int64(1))
    by_u, by_v, by_wide, by_tall = _by_footprint(sums, wide, tall)
    zoom_x, zoom_y, zero = nearness * lens[FOCAL], nearness * lens[FOCAL + 1], filled(0.0)
    by_top, by_middle = mixed(by_wide, zoom_x, by_tall, zero), mixed(by_wide, zero, by_tall, zoom_y)
    by_bottom = mixed(by_top, -slope_x, by_middle, -slope_y)
    true_x, true_y = local[0] * nearness, local[1] * nearness
    by_slope_x = by_u * lens[FOCAL] - where(abs(true_x - slope_x) < 1e-5, dot(by_top, axes[2]))
    by_slope_y = by_v * lens[FOCAL + 1] - where(abs(true_y - slope_y) < 1e-5, dot(by_middle, axes[2]))
    by_log_nearness = dot(by_wide, wide) + dot(by_tall, tall) + by_slope_x * true_x + by_slope_y * true_y
    by_log_nearness += summed(sums, BY_NEARNESS) * nearness
    torque = (
        dot(axes[1], by_bottom) - dot(axes[2], by_middle),
        dot(axes[2], by_top) - dot(axes[0], by_bottom),
        dot(axes[0], by_middle) - dot(axes[1], by_top),
    )
    by_scale = (
        by_wide[0] * wide[0] + by_tall[0] * tall[0],
        by_wide[1] * wide[1] + by_tall[1] * tall[1],
        by_wide[2] * wide[2] + by_tall[2] * tall[2],
    )
    return (by_slope_x * nearness, by_slope_y * nearness, -by_log_nearness * nearness), torque, by_scale


@inlined
def _by_colour(footprints: Floats, chunk: int, sums: Sums, channel: int) -> Lanes:
    """A colour clamped at black may still be brightened; without that it would stay black for ever."""
    pull = summed(sums, BY_COLOUR + channel)
    drawn = gather(footprints, chunk * LANES * FOOTPRINT + RED + channel, FOOTPRINT)
    return min(pull, 0.0) + where(drawn > 0.0, max(pull, 0.0))


@inlined
def by_colours(footprints: Floats, chunk: int, sums: Sums) -> Vector:
    red = _by_colour(footprints, chunk, sums, np.int64(0))
    return red, _by_colour(footprints, chunk, sums, np.int64(1)), _by_colour(footprints, chunk, sums, np.int64(2))


@inlined
def store_shape_gradients(
    table: Floats, start: int, lens: Floats, sums: Sums, by_table: Floats, into: int
) -> tuple[Vector, Vector, Vector]:
    """All but the harmonics'. Returns the camera's: of a turn, through axes and through centres, and of a shift."""
    local, one = in_camera(field_vector(table, start, CENTRE), lens), filled(1.0)
    by_local, torque, by_scale = _by_shape(table, start, lens, sums, local)
    store_vector(by_table, into, CENTRE, _to_world(lens, by_local), one)
    store_vector(by_table, into, LOG_SCALE, by_scale, one)
    w, axis = load(table, start + ROTATION * LANES), field_vector(table, start, ROTATION + 1)
    x, y, z = _to_world(lens, torque)
    by_w, by_x, by_y, by_z = product((filled(0.0), x, y, z), (w, axis[0], axis[1], axis[2]))
    factor = 2.0 / (w * w + dot(axis, axis))
    store(by_table, into + ROTATION * LANES, by_w * factor)
    store_vector(by_table, into, ROTATION + 1, (by_x, by_y, by_z), factor)
    by_logit = summed(sums, BY_LOG_OPACITY) / (1.0 + math.exp(load(table, start + LOGIT * LANES)))
    store(by_table, into + LOGIT * LANES, by_logit)
    return torque, cross(local, by_local), by_local


@kernel
def _unproject(
    part: int,
    _: int,
    tickets: Ints,
    table: Floats,
    lens: Floats,
    footprints: Floats,
    rows: Floats,
    first_rows: Ints,
    all_sums: Floats,
    by_table: Floats,
    by_pose: Floats,
    usage: Floats,
) -> None:
    sums, one, zero = all_sums[part], filled(1.0), filled(0.0)
    while True:
        turn = take_ticket(tickets)
        if turn >= len(by_pose):
            return
        by_turn = by_shift = zero, zero, zero
        for chunk in range(turn * CHUNKS_A_TURN, min((turn + 1) * CHUNKS_A_TURN, len(table))):
            if first_rows[chunk * LANES] == first_rows[(chunk + 1) * LANES]:
                store(usage, chunk * LANES, zero)
                store(usage, (len(table) + chunk) * LANES, zero)
                continue
            for lane in range(LANES):
                for field in range(0, ROW, LANES):
                    total = zero
                    for row in range(first_rows[chunk * LANES + lane], first_rows[chunk * LANES + lane + 1]):
                        total += load(rows, row * ROW + field)
                    store(sums, lane * _PADDED_ROW + field, total)
            start, totals = chunk * table.shape[1] * LANES, (sums, np.int64(0), np.int64(_PADDED_ROW))
            store(usage, chunk * LANES, summed(totals, WEIGHT))
            store(usage, (len(table) + chunk) * LANES, summed(totals, STRAIN))
            torque, swing, shift = store_shape_gradients(table, start, lens, totals, by_table, start)
            by_turn, by_shift = (
                mixed(mixed(by_turn, one, torque, one), one, swing, one),
                mixed(by_shift, one, shift, one),
            )
            pull, basis = (
                by_colours(footprints, chunk, totals),
                harmonic_basis(field_vector(table, start, CENTRE), lens),
            )
            for term in range((table.shape[1] - HARMONICS) // 3):
                store_vector(by_table, start, HARMONICS + 3 * term, pull, basis[term])
        store_sums(by_pose, turn * 8, (*by_turn, *by_shift, zero, zero))
