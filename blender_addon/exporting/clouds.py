"""Splat clouds as they are drawn, after their modifiers and transforms."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...contract.arrays import Floats
from ...contract.cameras import Camera, write_cameras
from ...contract.colour import to_display
from ...contract.columns import HARMONICS, Columns
from ...contract.errors import InputError
from ...contract.placing import from_axes, placed
from ...contract.ply import write_ply
from ...contract.results import CAMERAS
from ...contract.splats import CONSTANT_HARMONIC, Splats
from ..importing import splat_shader
from ..importing.axes import WORLD_TURN, camera_from_blender
from ..importing.point_cloud import BLUR
from .timeline import travelling

_FIELDS = {
    "FLOAT": ("value", 1),
    "FLOAT_VECTOR": ("vector", 3),
    "QUATERNION": ("value", 4),
    "FLOAT4": ("vector", 4),
    "FLOAT_COLOR": ("color", 4),
}
_PLACES_ON_A_PATH = 48


def splats_of(cloud: Any, depsgraph: Any) -> Splats:
    return splats_in(cloud.evaluated_get(depsgraph).data.attributes, cloud.name)


def splats_in(attributes: Any, title: str) -> Splats:
    """In the object's own axes, and as sharp as they were before they were imported."""
    if "position" not in attributes or not len(attributes["position"].data):
        raise InputError(f"{title} has no splats left.", "Check its crop and its modifiers.")

    def read(name: str) -> Floats:
        if name not in attributes or attributes[name].data_type not in _FIELDS:
            raise InputError(f"{title} has lost its {name} attribute.", "Check its modifiers, or import it again.")
        field, width = _FIELDS[attributes[name].data_type]
        values = np.empty((len(attributes[name].data), width), np.float32)
        attributes[name].data.foreach_get(field, values.ravel())
        return values

    if splat_shader.COLOUR in attributes:
        inverse = np.stack([read(name).T for name in splat_shader.AXES], 1)
        scales, rotations = from_axes(inverse / np.maximum((inverse**2).sum(0), 1e-30))
        colours, opacities = to_display(read(splat_shader.COLOUR)), read(splat_shader.OPACITY)[:, 0]
    else:
        base, scales, rotations = read("radiance:base"), read("scale"), read("rotation")
        colours, opacities = base[:, :3] * CONSTANT_HARMONIC + 0.5, base[:, 3]
    if BLUR in attributes:
        scales = np.sqrt(np.maximum(scales**2 - read(BLUR) ** 2, 1e-4 * scales**2))
    terms = max(count for count in HARMONICS if all(f"radiance:sh_{each}" in attributes for each in range(count)))
    harmonics = np.empty((len(scales), terms, 3), np.float32)
    for term in range(terms):
        harmonics[:, term] = read(f"radiance:sh_{term}")
    return Splats(read("position"), scales, rotations, opacities, colours, harmonics)


def write_clouds(folder: Path, clouds: Sequence[Any], context: Any, half_turn: bool, animated: bool) -> None:
    """As one scene in a result's axes: numbered frames up to its last change, and the cameras that see it."""
    scene, turn = context.scene, np.diag([-1, -1, 1, 1] if half_turn else [1] * 4)
    to_result = np.pad(WORLD_TURN.T, (0, 1)) + np.diag([0, 0, 0, 1])

    def now() -> Splats:
        depsgraph = context.evaluated_depsgraph_get()
        parts = [placed(splats_of(each, depsgraph), to_result @ turn @ np.array(each.matrix_world)) for each in clouds]
        return parts[0] if len(parts) == 1 else Columns.joined([Columns.of(part) for part in parts]).splats()

    shown, last, written = scene.frame_current + scene.frame_subframe, None, 0
    with travelling(scene) as go:
        for index, frame in enumerate(range(scene.frame_start, scene.frame_end + 1) if animated else [shown]):
            go(frame)
            splats = now()
            if last is None or not all(map(np.array_equal, vars(splats).values(), vars(last).values())):
                for held in range(written, index + 1):
                    write_ply(folder / f"frame_{held}.ply", splats if held == index or last is None else last)
                last, written = splats, index + 1
        go(scene.frame_start if animated else shown)
        views = [view for cloud in clouds for view in _cameras(cloud, turn, scene, go)]
    write_cameras(folder / CAMERAS, views)


def _cameras(cloud: Any, turn: Floats, scene: Any, go: Any) -> list[Camera]:
    """The cloud's own, all along their paths, and where the cloud stands now."""
    standing, found = turn @ np.array(cloud.matrix_world), []
    shown = scene.frame_current + scene.frame_subframe
    for camera in (each for each in cloud.children if each.type == "CAMERA" and each.data.type == "PERSP"):
        action = camera.animation_data and camera.animation_data.action
        for frame in np.linspace(*action.frame_range, num=_PLACES_ON_A_PATH) if action else []:
            go(frame)
            found.append(_camera(camera, standing @ np.array(camera.matrix_local), scene))
        if not action:
            found.append(replace(_camera(camera, standing @ np.array(camera.matrix_local), scene), role="train"))
    go(shown)
    return sorted(found, key=lambda each: each.role != "path")


def _camera(camera: Any, matrix: Floats, scene: Any) -> Camera:
    lens, width, height = camera.data, scene.render.resolution_x, scene.render.resolution_y
    left, _, right = np.linalg.svd(matrix[:3, :3])
    matrix[:3, :3] = left @ right * (np.sign(np.linalg.det(left @ right)), 1, 1)
    long_side = max(width, height)
    focal = lens.lens / lens.sensor_width * long_side
    middle = width / 2 - lens.shift_x * long_side, height / 2 + lens.shift_y * long_side
    return Camera(width, height, focal, focal, *middle, np.linalg.inv(camera_from_blender(matrix)))
