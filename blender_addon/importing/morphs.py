"""A morph result: a textured mesh whose shape keys play from the current frame."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...contract.errors import InputError
from ...contract.results import MORPH
from ..own_meshes import move_to_own_mesh
from . import scene_settings
from .colour_fades import fade_colours
from .curves import curves_of


def import_morph(folder: Path, name: str, request: dict[str, Any], scene: Any) -> tuple[Any, list[str]]:
    """The mesh, and the settings that were changed for it."""
    before = set(bpy.data.objects)
    try:
        bpy.ops.import_scene.gltf(filepath=str(folder / MORPH), import_pack_images=True, loglevel=40)
    except (RuntimeError, AttributeError) as error:
        remedy = "Enable Blender's glTF 2.0 add-on, or generate the morph again."
        raise InputError(f"{folder / MORPH} cannot be imported ({str(error).strip()}).", remedy) from error
    added = set(bpy.data.objects) - before
    morph = next(each for each in added if each.type == "MESH")
    if request["chain"] == "carry" and not any(request[each] for each in ("attach", "blend_colours", "picture")):
        move_to_own_mesh(morph, Path(request["inputs"][0]))
    morph.name = morph.data.name = name
    fade_colours(morph, scene.frame_current + np.array(morph["key_times"]) * scene.render.fps / scene.render.fps_base)
    framing = [each.data for each in added if each.type == "CAMERA"]
    for camera in framing:  # only a morph from pictures has one, and it has no place of its own
        bpy.data.cameras.remove(camera)
        morph.location += scene.cursor.location
        scene_settings.face(morph)
    colours = scene_settings.show_true_colours(scene) if framing else []
    last_frame = _start_at(morph.data.shape_keys, scene.frame_current)
    return morph, [*scene_settings.play_until(scene, last_frame), *scene_settings.show_textures(), *colours]


def _start_at(keys: Any, frame: int) -> float:
    for track in list(keys.animation_data.nla_tracks):  # the importer's stash, which exporters would write twice
        keys.animation_data.nla_tracks.remove(track)
    curves = curves_of(keys)
    for curve in curves:
        for point in curve.keyframe_points:
            point.co.x += frame
        curve.update()
    return max(curve.range()[1] for curve in curves)
