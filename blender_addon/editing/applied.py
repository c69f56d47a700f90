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
from ..importing.point_cloud import BLUR, read, store, store_splats, with_blur
from ..parts import APPLIED, applied_to, parts_of
from ..witnesses import has_moved, map_since, remember_places


def follow_centres(cloud: Any) -> None:
    if not has_moved(cloud.data):
        return
    if cloud.mode == "OBJECT" and (matrix := map_since(cloud.data)) is not None:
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
