"""A result's cameras as Blender cameras."""

from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...contract.arrays import Floats
from ...contract.cameras import Camera
from .axes import camera_in_blender
from .curves import add_curve, new_curves


def add_camera(camera: Camera, name: str, cloud: Any, collection: Any, reach: float) -> Any:
    """A child of the cloud, which sees as far as `reach`."""
    lens, long_side = bpy.data.cameras.new(name), max(camera.width, camera.height)
    lens.lens = lens.sensor_width * camera.fx / long_side
    lens.shift_x = (camera.width / 2 - camera.cx) / long_side
    lens.shift_y = (camera.cy - camera.height / 2) / long_side
    lens.clip_start, lens.clip_end, lens.display_size = 0.05, max(1000, 10 * reach), 0.3
    made = bpy.data.objects.new(name, lens)
    made.parent, made.matrix_basis = cloud, _matrix(camera)
    collection.objects.link(made)
    return made


def animate_camera(made: Any, path: list[Camera], frames: Floats) -> None:
    matrices, angles = [_matrix(camera) for camera in path], [made.rotation_euler.copy()]
    for matrix in matrices:
        angles.append(matrix.to_euler("XYZ", angles[-1]))  # the nearest to the last, so that a full orbit never flips
    curves = new_curves(made)
    for name, rows in (("location", [each.translation for each in matrices]), ("rotation_euler", angles[1:])):
        for index, values in enumerate(np.array(rows).T):
            add_curve(curves, name, frames, values, index)


def _matrix(camera: Camera) -> Any:
    return Matrix(camera_in_blender(camera.camera_to_world).tolist())
