"""From Gaussians in the world to their footprints in a picture.

A footprint's opacity at an offset (dx, dy) from its centre is 2 ** (peak - across ** 2 - down ** 2), with
across = ACROSS * dx and down = SHEAR * dx + DOWN * dy.
"""

import math
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ...contract.arrays import Floats
from ...contract.cameras import Camera
from ..kernels import inlined, kernel
from .lanes import LANES, Lanes, anywhere, filled, load, store_records, where
from .table import CENTRE, HARMONICS, LOG_SCALE, LOGIT, ROTATION
from .vectors import Vector, cross, dot, mixed, product, scaled_rotation, transformed

FOOTPRINT = 12  # floats
X, Y, REACH_X, REACH_Y, ACROSS, SHEAR, DOWN, PEAK, RED, GREEN, BLUE, NEARNESS = range(FOOTPRINT)

# As viewers draw.
NEAR = 0.01
BLUR = 0.3  # square pixels added to every footprint's variance
FAINTEST = math.log2(1 / 255)
SLOPE_LIMIT = 0.65  # of the picture's size: further off the axis, perspective stops stretching a footprint

HALF_LOG2_E = 0.5 * math.log2(math.e)
SHIFT, TURN, EYE, FOCAL, PRINCIPAL, SIZE = 9, 12, 16, 19, 21, 23  # where a lens keeps them, after its 3x3 rotation
LENS = SIZE + 2  # floats


def lens_of(camera: Camera) -> Floats:
    """A camera as the kernels read it."""
    pose = np.asarray(camera.world_to_camera, np.float64)
    rotation, shift = pose[:3, :3], pose[:3, 3]
    turn = Rotation.from_matrix(rotation).as_quat(scalar_first=True)
    intrinsics = camera.fx, camera.fy, camera.cx, camera.cy, camera.width, camera.height
    return np.concatenate([rotation.ravel(), shift, turn, -shift @ rotation, intrinsics], dtype=np.float32)


@inlined
def field_vector(table: Floats, start: int, field: int) -> Vector:
    at = start + field * LANES
    return load(table, at), load(table, at + LANES), load(table, at + 2 * LANES)


@inlined
def lens_vector(lens: Floats, at: int) -> Vector:
    return filled(lens[at]), filled(lens[at + 1]), filled(lens[at + 2])


@inlined
def in_camera(centre: Vector, lens: Floats) -> Vector:
    x, y, z = transformed((lens_vector(lens, 0), lens_vector(lens, 3), lens_vector(lens, 6)), centre)
    return x + lens[SHIFT], y + lens[SHIFT + 1], z + lens[SHIFT + 2]


@inlined
def axes_in_camera(table: Floats, start: int, lens: Floats) -> tuple[Vector, Vector, Vector]:
    """The rows of the matrix whose columns are the Gaussian's scaled axes."""
    own = (load(table, start + ROTATION * LANES), *field_vector(table, start, ROTATION + 1))
    turn = product((filled(lens[TURN]), *lens_vector(lens, TURN + 1)), own)
    a, b, c = field_vector(table, start, LOG_SCALE)
    return scaled_rotation(turn, (math.exp(a), math.exp(b), math.exp(c)))


@inlined
def picture_axis(row: Vector, depth_row: Vector, offset: Lanes, nearness: Lanes, lens: Floats, axis: int) -> Any:
    """How far the Gaussian's axes reach along one axis of the picture, in pixels, and the slope it is seen at."""
    limit = filled(lens[SIZE + axis] / lens[FOCAL + axis]) * SLOPE_LIMIT
    slope, zoom = max(-limit, min(limit, offset * nearness)), nearness * lens[FOCAL + axis]
    return mixed(row, zoom, depth_row, -zoom * slope), slope


@inlined
def falloff_of(wide: Vector, tall: Vector) -> tuple[Lanes, Lanes, Lanes]:
    """ACROSS, SHEAR and DOWN. The determinant is a sum of squares, so that needles lose no digits."""
    area, variance_x = cross(wide, tall), dot(wide, wide) + BLUR
    determinant = dot(area, area) + BLUR * (variance_x + dot(tall, tall))
    inverse = 1.0 / variance_x
    down = math.sqrt(HALF_LOG2_E * variance_x / determinant)
    return math.sqrt(HALF_LOG2_E * inverse), -down * dot(wide, tall) * inverse, down


@inlined
def harmonic_basis(centre: Vector, lens: Floats) -> tuple[Lanes, ...]:
    ray = mixed(centre, filled(1.0), lens_vector(lens, EYE), filled(-1.0))
    unit = 1.0 / math.sqrt(dot(ray, ray) + 1e-20)
    x, y, z = ray[0] * unit, ray[1] * unit, ray[2] * unit
    xx, yy, zz = x * x, y * y, z * z
    return (
        filled(0.28209479),
        -0.48860251 * y,
        0.48860251 * z,
        -0.48860251 * x,
        1.09254843 * x * y,
        -1.09254843 * y * z,
        0.31539157 * (2.0 * zz - xx - yy),
        -1.09254843 * x * z,
        0.54627422 * (xx - yy),
        -0.59004359 * y * (3.0 * xx - yy),
        2.89061144 * x * y * z,
        -0.45704580 * y * (4.0 * zz - xx - yy),
        0.37317633 * z * (2.0 * zz - 3.0 * xx - 3.0 * yy),
        -0.45704580 * x * (4.0 * zz - xx - yy),
        1.44530572 * z * (xx - yy),
        -0.59004359 * x * (xx - 3.0 * yy),
    )


@inlined
def outline(table: Floats, start: int, lens: Floats, local: Vector) -> tuple[Lanes, ...]:
    """The fields of a footprint from X to PEAK, and its NEARNESS. One that cannot be seen has a REACH_X of zero."""
    x, y, z = local
    nearness = 1.0 / max(z, NEAR)
    axes = axes_in_camera(table, start, lens)
    wide, _ = picture_axis(axes[0], axes[2], x, nearness, lens, np.int64(0))
    tall, _ = picture_axis(axes[1], axes[2], y, nearness, lens, np.int64(1))
    peak = -math.log2(1.0 + math.exp(-load(table, start + LOGIT * LANES)))
    spread = (peak - FAINTEST) * (1.0 / HALF_LOG2_E)
    reach_x, reach_y = math.sqrt(spread * (dot(wide, wide) + BLUR)), math.sqrt(spread * (dot(tall, tall) + BLUR))
    # From here on, pixel centres are whole numbers. NaN, from a splat too faint to draw, fails every comparison.
    u = x * nearness * lens[FOCAL] + lens[PRINCIPAL] - 0.5
    v = y * nearness * lens[FOCAL + 1] + lens[PRINCIPAL + 1] - 0.5
    middle_x, middle_y = 0.5 * (filled(lens[SIZE]) - 1.0), 0.5 * (filled(lens[SIZE + 1]) - 1.0)
    reach_x = where(abs(u - middle_x) < middle_x + reach_x, where(z > NEAR, where(reach_x < 1e9, reach_x)))
    reach_x = where(abs(v - middle_y) < middle_y + reach_y, where(reach_y < 1e9, reach_x))
    across, shear, down = falloff_of(wide, tall)
    return u, v, reach_x, reach_y, across, shear, down, peak, nearness


@inlined
def footprint_of(shape: tuple[Lanes, ...], colour: Vector) -> tuple[Lanes, ...]:
    u, v, reach_x, reach_y, across, shear, down, peak, nearness = shape
    red, green, blue = max(colour[0], 0.0), max(colour[1], 0.0), max(colour[2], 0.0)
    return u, v, reach_x, reach_y, across, shear, down, peak, red, green, blue, nearness


@kernel
def project(part: int, parts: int, table: Floats, lens: Floats, footprints: Floats) -> None:
    """Fills `footprints` for this part of the table."""
    fields = table.shape[1]
    for chunk in range(len(table) * part // parts, len(table) * (part + 1) // parts):
        start = chunk * fields * LANES
        centre = field_vector(table, start, CENTRE)
        local = in_camera(centre, lens)
        if not anywhere(local[2] > NEAR):
            for splat in range(chunk * LANES, (chunk + 1) * LANES):
                footprints[splat, REACH_X] = 0
            continue
        shape, colour = outline(table, start, lens, local), (filled(0.5), filled(0.5), filled(0.5))
        if anywhere(shape[REACH_X] > 0.0):
            basis = harmonic_basis(centre, lens)
            for term in range((fields - HARMONICS) // 3):
                colour = mixed(colour, filled(1.0), field_vector(table, start, HARMONICS + 3 * term), basis[term])
        store_records(footprints, chunk * LANES * FOOTPRINT, footprint_of(shape, colour))
