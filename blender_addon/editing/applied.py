"""Completes Blender's Apply Transform, which moves the centres of splats and leaves their shapes.

A cloud remembers where some of its centres lay. When one map has moved them all, the shapes, the view-dependent colour,
the motion and the camera's path follow by the same map.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from mathutils import Matrix

from ...contract.arrays import Floats
from ...contract.placing import placed
from ..exporting.clouds import splats_in
from ..importing.motion_nodes import place_motion
from ..importing.point_cloud import BLUR, read, remember_places, store, store_splats, with_blur, witnesses
from ..parts import APPLIED, WITNESSES, applied_to, parts_of


def follow_centres(cloud: Any) -> None:
    before, now = np.reshape(list(cloud.data[WITNESSES]), (-1, 3)), witnesses(cloud.data)
    if np.array_equal(before, now):
        return
    if cloud.mode == "OBJECT" and before.shape == now.shape and (matrix := _map_between(before, now)) is not None:
        apply(cloud, matrix, to_centres=False)
        # Blender has kept each camera in place by the very channels that its keyframes overwrite.
        for camera in parts_of(cloud, "path"):
            camera.matrix_basis = applied_to(cloud).inverted() @ camera.matrix_parent_inverse @ camera.matrix_basis
            camera.matrix_parent_inverse = applied_to(cloud)
    remember_places(cloud.data)


def apply(cloud: Any, matrix: Floats, to_centres: bool) -> None:
    data, splats = cloud.data, splats_in(cloud.data.attributes, cloud.name)
    moved, growth = placed(splats, matrix), abs(np.linalg.det(matrix[:3, :3])) ** (1 / 3)
    blur = read(data, BLUR) if BLUR in data.attributes else np.zeros(len(splats), np.float32)
    moved, radii = with_blur(moved, growth * blur), read(data, "radius") if "radius" in data.attributes else None
    store_splats(data, moved if to_centres else replace(moved, centres=splats.centres))
    store(data, BLUR, "FLOAT", growth * blur)
    if radii is not None:
        store(data, "radius", "FLOAT", radii * moved.scales.max(1) / with_blur(splats, blur).scales.max(1).clip(1e-20))
    whole = Matrix(matrix.tolist()) @ applied_to(cloud)
    data[APPLIED] = np.ravel(whole).tolist()
    place_motion(cloud, whole)
    data.update_tag()


def _map_between(before: Floats, now: Floats) -> Floats | None:
    """None if no affine map will do, as when some were moved by hand."""
    if len(before) < 3:
        return None
    old, new = before - before.mean(0), now - now.mean(0)
    linear = (np.linalg.pinv(old, rcond=1e-5) @ new).T
    _, spreads, (across, along, _) = np.linalg.svd(old)
    if spreads[2] < 1e-5 * spreads[0]:  # a flat cloud tells nothing of its thickness
        turned = np.cross(linear @ across, linear @ along)
        linear += np.outer(turned / (np.linalg.norm(turned) ** 0.5 + 1e-30), np.cross(across, along))
    if abs(old @ linear.T - new).max() > 1e-4 * abs(now).max() or np.linalg.cond(linear) > 1e6:
        return None
    return np.r_[np.c_[linear, now.mean(0) - linear @ before.mean(0)], [[0, 0, 0, 1]]]
