"""A scene result: its point cloud, its animated camera, and the cameras recovered from footage."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ...contract.cameras import VIEWER_BLUR, Camera, read_cameras
from ...contract.ply import read_ply
from ...contract.results import CAMERAS, FRAME_RATE, SCENE
from ...contract.splats import Splats
from . import scene_settings
from .cameras import add_camera, animate_camera
from .point_cloud import add_point_cloud

_CLEARANCE = 1.5  # the camera's path starts this far past the 3D cursor, so that what stands there is not in the way


def import_scene(folder: Path, name: str, scene: Any) -> tuple[Any, list[str]]:
    """The cloud, and the settings that were changed for it."""
    splats, cameras = read_ply(folder / SCENE), read_cameras(folder / CAMERAS)
    path = [camera for camera in cameras if camera.role == "path"]
    collection = _new_collection(name, scene.collection)
    cloud = add_point_cloud(_as_viewers_draw(splats, cameras), name, collection)
    cloud.location = scene.cursor.location + Vector((0, _CLEARANCE - min(each.position[2] for each in path), 0))
    reach = float(np.abs(splats.centres).max())
    moving = add_camera(path[0], f"{name} Camera", cloud, collection, reach)
    frames = scene.frame_current + np.arange(len(path)) * scene.render.fps / scene.render.fps_base / FRAME_RATE
    animate_camera(moving, path, frames)
    if recovered := [camera for camera in cameras if camera.file is not None or camera.frame is not None]:
        views = _new_collection(f"{name} Views", collection)
        for camera in recovered:
            if camera.role != "path":
                add_camera(camera, camera.file or f"Frame {camera.frame}", cloud, views, reach).data.display_size = 0.1
    return cloud, [
        *scene_settings.film_with(scene, moving, path[0]),
        *scene_settings.show_true_colours(scene),
        *scene_settings.see_through_splats(scene),
        *scene_settings.play_until(scene, frames[-1]),
        *scene_settings.look_at_splats(),
    ]


def _as_viewers_draw(splats: Splats, cameras: list[Camera]) -> Splats:
    """Splats are fitted with the viewers' blur. Without it, a render larger than the picture would show their dots."""
    seeing, pixel = [each for each in cameras if each.role != "path"], np.float32(np.inf)
    for camera in seeing[:: len(seeing) // 12 + 1]:
        offsets = splats.centres - camera.position.astype(np.float32)
        depth, distance = offsets @ camera.world_to_camera[2, :3].astype(np.float32), np.linalg.norm(offsets, axis=1)
        pixel = np.minimum(pixel, np.where(2 * depth > distance, depth, distance) / np.float32(camera.fx))
    return replace(splats, scales=np.sqrt(splats.scales**2 + VIEWER_BLUR * pixel[..., None] ** 2))


def _new_collection(name: str, parent: Any) -> Any:
    collection = bpy.data.collections.new(name)
    parent.children.link(collection)
    return collection
