"""Saves each frame of an animated character as a mesh, for `moving.py`.

.venvs/bpy-4.5/bin/python -m benchmarks.pose_character CHARACTER.glb FOLDER [FRAMES]
"""

import sys
from pathlib import Path

import bpy
import numpy as np


def main(character: str, folder: str, frames: str = "24") -> None:
    """One cycle of its first animation."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    bpy.ops.import_scene.gltf(filepath=character, disable_bone_shape=True)
    scene, meshes = bpy.context.scene, [each for each in bpy.data.objects if each.type == "MESH"]
    action = next(each.animation_data.action for each in bpy.data.objects if each.type == "ARMATURE")
    for number, time in enumerate(np.linspace(*action.frame_range, int(frames), endpoint=False)):
        scene.frame_set(int(time), subframe=time % 1)
        collection, posed = bpy.data.collections.new("Posed"), bpy.context.evaluated_depsgraph_get()
        for each in meshes:
            copy = bpy.data.objects.new("Part", bpy.data.meshes.new_from_object(each.evaluated_get(posed)))
            copy.matrix_world = each.matrix_world
            collection.objects.link(copy)
        scene.collection.children.link(collection)
        path = Path(folder).absolute() / f"{number:03}.glb"
        path.parent.mkdir(parents=True, exist_ok=True)
        bpy.ops.export_scene.gltf(filepath=str(path), collection=collection.name, export_animations=False)
        bpy.data.batch_remove([*collection.objects, collection])


if __name__ == "__main__":
    main(*sys.argv[1:])
