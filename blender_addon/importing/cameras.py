"""A result's cameras as Blender cameras."""

import hashlib
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...contract.arrays import Floats
from ...contract.cameras import Camera
from ..parts import ROLE, applied_to
from .axes import camera_in_blender
from .curves import add_curve, curves_of, new_curves

_KEYFRAMES = "splatween_keyframes"  # on a camera: a digest of those that it was given


def add_camera(name: str, role: str, cloud: Any, collection: Any) -> Any:
    made = bpy.data.objects.new(name, bpy.data.cameras.new(name))
    made.parent, made[ROLE], made.data.display_size = cloud, role, 0.3
    collection.objects.link(made)
    return made


def set_camera(made: Any, camera: Camera, reach: float) -> None:
    """It sees as far as `reach`."""
    lens, long_side = made.data, max(camera.width, camera.height)
    lens.lens = lens.sensor_width * camera.fx / long_side
    lens.shift_x = (camera.width / 2 - camera.cx) / long_side
    lens.shift_y = (camera.cy - camera.height / 2) / long_side
    lens.clip_start, lens.clip_end = 0.05, max(1000, 10 * reach)
    made.matrix_parent_inverse, made.matrix_basis = applied_to(made.parent), _matrix(camera)


def is_as_imported(made: Any) -> bool:
    """Whether the artist has left its animation alone."""
    return made.get(_KEYFRAMES, "") == _digest(made)


def animate_camera(made: Any, path: list[Camera], frames: Floats) -> None:
    matrices, angles = [_matrix(camera) for camera in path], [made.rotation_euler.copy()]
    for matrix in matrices:
        angles.append(matrix.to_euler("XYZ", angles[-1]))  # the nearest to the last, so that a full orbit never flips
    if (earlier := made.animation_data and made.animation_data.action) and earlier.users == 1:
        bpy.data.actions.remove(earlier)
    curves = new_curves(made)
    for name, rows in (("location", [each.translation for each in matrices]), ("rotation_euler", angles[1:])):
        for index, values in enumerate(np.array(rows).T):
            add_curve(curves, name, frames, values, index)
    made[_KEYFRAMES] = _digest(made)


def _digest(made: Any) -> str:
    if not (made.animation_data and made.animation_data.action_slot):
        return ""
    return hashlib.sha256(
        repr([point.co[:] for each in curves_of(made) for point in each.keyframe_points]).encode()
    ).hexdigest()


def _matrix(camera: Camera) -> Any:
    return Matrix(camera_in_blender(camera.camera_to_world).tolist())
