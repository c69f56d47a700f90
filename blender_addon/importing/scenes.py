"""A scene result: its point cloud, its animated camera, and the cameras recovered from footage."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Vector

from ...contract.arrays import Floats
from ...contract.cameras import VIEWER_BLUR, Camera, read_cameras
from ...contract.motion import Motion, read_motion
from ...contract.ply import read_ply
from ...contract.results import CAMERAS, FRAME_RATE, MOTION, SCENE
from ...contract.splats import Splats
from . import scene_settings
from .cameras import add_camera, animate_camera
from .motion_nodes import add_motion
from .point_cloud import BLUR, add_point_cloud, store

_CLEARANCE = 1.5  # the camera's path starts this far past the 3D cursor, so that what stands there is not in the way


def import_scene(folder: Path, name: str, scene: Any) -> tuple[Any, list[str]]:
    """The cloud, and the settings that were changed for it."""
    splats, cameras = read_ply(folder / SCENE), read_cameras(folder / CAMERAS)
    path = [camera for camera in cameras if camera.role == "path"]
    collection = _new_collection(name, scene.collection)
    blur = _viewers_blur(splats, cameras)
    splats, motion = (
        replace(splats, scales=np.sqrt(splats.scales**2 + blur[:, None] ** 2)),
        read_motion(folder / MOTION) if (folder / MOTION).is_file() else None,
    )
    cloud, fps = (
        add_point_cloud(_at_rest(splats, motion) if motion else splats, name, collection),
        scene.render.fps / scene.render.fps_base,
    )
    store(cloud.data, BLUR, "FLOAT", blur)
    if motion:
        add_motion(cloud, motion, scene.frame_current, fps / motion.rate)
    cloud.location = scene.cursor.location + Vector((0, _CLEARANCE - min(each.position[2] for each in path), 0))
    reach = float(np.abs(splats.centres).max())
    moving = add_camera(path[0], f"{name} Camera", cloud, collection, reach)
    frames = scene.frame_current + np.arange(len(path)) * fps / FRAME_RATE
    animate_camera(moving, path, frames)
    last = max(frames[-1], scene.frame_current + (motion.frames - 1) * fps / motion.rate) if motion else frames[-1]
    if recovered := [each for each in cameras if each.file is not None or (each.frame is not None and not motion)]:
        views = _new_collection(f"{name} Views", collection)
        for camera in recovered:
            if camera.role != "path":
                add_camera(camera, camera.file or f"Frame {camera.frame}", cloud, views, reach).data.display_size = 0.1
    return cloud, [
        *scene_settings.film_with(scene, moving, path[0]),
        *scene_settings.show_true_colours(scene),
        *scene_settings.see_through_splats(scene),
        *scene_settings.play_until(scene, last),
        *scene_settings.look_at_splats(),
    ]


def _viewers_blur(splats: Splats, cameras: list[Camera]) -> Floats:
    """Splats are fitted with the viewers' blur. Without it, a render larger than the picture would show their dots."""
    seeing, pixel = [each for each in cameras if each.role != "path"], np.array(np.inf, np.float32)
    for camera in seeing[:: len(seeing) // 12 + 1]:
        offsets = splats.centres - camera.position.astype(np.float32)
        depth, distance = offsets @ camera.world_to_camera[2, :3].astype(np.float32), np.linalg.norm(offsets, axis=1)
        pixel = np.minimum(pixel, np.where(2 * depth > distance, depth, distance) / np.float32(camera.fx))
    return np.float32(VIEWER_BLUR**0.5) * pixel


def _at_rest(splats: Splats, motion: Motion) -> Splats:
    """Each moving splat has its greatest opacity, which sizes its point."""
    moving = replace(
        splats[: len(motion.centres)],
        rotations=motion.rotations,
        opacities=motion.looks[..., 3].max(0) / np.float32(255),
    )
    return Splats.joined([moving, splats[len(moving) :]])


def _new_collection(name: str, parent: Any) -> Any:
    collection = bpy.data.collections.new(name)
    parent.children.link(collection)
    return collection
