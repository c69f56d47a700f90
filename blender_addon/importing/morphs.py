"""A morph result: a textured mesh, with one slider that drives its shape keys."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

from ...contract.errors import InputError
from ...contract.results import MORPH
from ..own_meshes import move_to_own_mesh
from ..parts import SLIDER
from ..witnesses import map_since, remember_places
from . import scene_settings
from .colour_fades import fade_colours
from .curves import curves_of, fill_curve

_PLACE = "splatween_place"  # on the object: from its mesh's axes to the result's
_GENERATED = "splatween_generated"  # on a material that came with a result
_STEPS = 1000  # of a driver's curve from key to key, since Blender merges keyframes that lie close together


def import_morph(folder: Path, name: str, request: dict[str, Any], onto: Any) -> tuple[Any, list[str]]:
    """The object, and the settings that were changed for it. `onto` is an earlier one, which only gets a new mesh."""
    before, scene = set(bpy.data.objects), bpy.context.scene
    try:
        bpy.ops.import_scene.gltf(filepath=str(folder / MORPH), import_pack_images=True, loglevel=40)
    except (RuntimeError, AttributeError) as error:
        remedy = "Enable Blender's glTF 2.0 add-on, or generate the morph again."
        raise InputError(f"{folder / MORPH} cannot be imported ({str(error).strip()}).", remedy) from error
    added = set(bpy.data.objects) - before
    morph = next(each for each in added if each.type == "MESH")
    framing = [each.data for each in added if each.type == "CAMERA"]
    bpy.data.batch_remove(framing + [each for each in added if each != morph])  # only a morph from pictures has one
    for material in filter(None, morph.data.materials):
        material[_GENERATED] = True
    if request["chain"] == "carry" and not any(request[each] for each in ("attach", "blend_colours", "picture")):
        move_to_own_mesh(morph, Path(request["inputs"][0]))
    fade_colours(morph)
    key_frames = np.array(morph.pop("key_times")[:]) * scene.render.fps / scene.render.fps_base
    if onto:
        _hand_over(morph, onto)
        _add_slider(onto, key_frames)
        return onto, []
    morph.name, morph.data.name, morph[_PLACE] = name, name, np.ravel(morph.matrix_world).tolist()
    morph.rotation_mode = "XYZ"
    _add_slider(morph, key_frames)
    if not framing:
        return morph, scene_settings.show_textures()
    morph.location += scene.cursor.location
    scene_settings.face(morph)
    return morph, [*scene_settings.show_textures(), *scene_settings.show_true_colours(scene)]


def _hand_over(morph: Any, onto: Any) -> None:
    place, old = Matrix(np.reshape(onto[_PLACE][:], (4, 4)).tolist()), onto.data
    if (applied := map_since(old)) is not None:
        place @= Matrix(applied.tolist()).inverted()
        onto[_PLACE] = np.ravel(place).tolist()
    morph.data.transform(place.inverted_safe() @ morph.matrix_world, shape_keys=True)
    onto.data, name = morph.data, old.name
    bpy.data.objects.remove(morph)
    if not old.users:
        materials = {each for each in old.materials if each}
        bpy.data.meshes.remove(old)
        unused = [each for each in materials if not each.users and each.get(_GENERATED)]
        images = {node.image for each in unused for node in each.node_tree.nodes if node.type == "TEX_IMAGE"}
        bpy.data.batch_remove(unused)
        bpy.data.batch_remove([each for each in images if each and not each.users])
    onto.data.name = name


def _add_slider(morph: Any, key_frames: Any) -> None:
    """Each shape key's curve over time becomes a driver's curve over the slider, which Blender runs without Python."""
    morph[SLIDER], last = float(morph.get(SLIDER, 0)), len(key_frames) - 1
    morph.id_properties_ui(SLIDER).update(
        min=0, max=last, soft_min=0, soft_max=last, description="0 shows the first key, 1 the second, and so on"
    )
    morph.property_overridable_library_set(f'["{SLIDER}"]', True)
    remember_places(morph.data)
    keys = morph.data.shape_keys
    action = keys.animation_data.action
    tracks = {each.data_path: np.array([point.co for point in each.keyframe_points]) for each in curves_of(keys)}
    keys.animation_data_clear()
    bpy.data.actions.remove(action)
    for path, points in tracks.items():
        curve = keys.driver_add(path)
        variable = curve.driver.variables.new()
        variable.name, variable.targets[0].id, variable.targets[0].data_path = SLIDER, morph, f'["{SLIDER}"]'
        curve.driver.expression, curve.extrapolation = f"{SLIDER} * {_STEPS}", "CONSTANT"
        for modifier in list(curve.modifiers):
            curve.modifiers.remove(modifier)
        fill_curve(curve, _STEPS * np.interp(points[:, 0], key_frames, range(len(key_frames))), points[:, 1])
