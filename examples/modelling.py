"""The few modelling tools that the example scenes are built with."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import bmesh
import bpy
from mathutils import Euler, Matrix, Vector

Triple = Sequence[float]


def new_scene(sky: tuple[Triple, Triple], clouds: bool = False) -> None:
    """`sky` is its colour at the horizon and overhead."""
    bpy.ops.wm.read_factory_settings(use_empty=True)
    paint.cache_clear()
    _unit_shape.cache_clear()
    world = bpy.context.scene.world = bpy.data.worlds.new("Sky")
    world.use_nodes = True
    tree = world.node_tree
    direction = _node(tree, "TexCoord").outputs["Generated"]
    colour = _ramp(tree, _node(tree, "SeparateXYZ", direction).outputs["Z"], {0: sky[0], 0.35: sky[1]})
    if clouds:
        stretched = _node(tree, "Mapping", direction, (0, 0, 0), (0, 0, 0), (1, 1, 4)).outputs[0]
        cover = _ramp(tree, _noise(tree, stretched, 3.5), {0.52: (0, 0, 0), 0.68: (1, 1, 1)})
        colour = _node(tree, "MixRGB", cover, colour, (1, 0.95, 0.88, 1)).outputs[0]
    tree.links.new(colour, tree.nodes["Background"].inputs[0])


@cache
def paint(
    colour: Triple, other: Triple | None = None, grain: float = 4, rough: float = 0.8, cells: bool = False
) -> Any:
    """A material mottled between two colours; with `cells`, like stones, tiles or scales."""
    material = bpy.data.materials.new("Paint")
    material.use_nodes = True
    tree, other = material.node_tree, other or tuple(0.6 * each for each in colour)
    surface, place = tree.nodes["Principled BSDF"], _node(tree, "NewGeometry").outputs["Position"]
    pattern = _noise(tree, place, grain)
    if cells:
        stones = _node(tree, "TexVoronoi", place)
        stones.inputs["Scale"].default_value = grain
        pattern, bump = stones.outputs["Color"], _node(tree, "Bump", 0.6, 0.25 / grain)
        bump.invert = True
        tree.links.new(stones.outputs["Distance"], bump.inputs["Height"])
        tree.links.new(bump.outputs[0], surface.inputs["Normal"])
    tree.links.new(_ramp(tree, pattern, {0.3: colour, 0.7: other}), surface.inputs["Base Color"])
    surface.inputs["Roughness"].default_value = rough
    return material


def add(
    shape: str, material: Any, place: Triple, size: Triple | float, turn: Triple = (0, 0, 0), parent: Any = None
) -> None:
    """A ball, box, cone, post or roof that reaches `size` from its middle. `parent` is a matrix."""
    made = bpy.data.objects.new(shape, _unit_shape(shape, material))
    scale = (size,) * 3 if isinstance(size, int | float) else size
    made.matrix_world = (parent or Matrix()) @ Matrix.LocRotScale(Vector(place), Euler(turn), Vector(scale))
    bpy.context.scene.collection.objects.link(made)


def add_mesh(points: Sequence[Triple], faces: Sequence[Sequence[int]], material: Any) -> None:
    mesh = bpy.data.meshes.new("Mesh")
    mesh.from_pydata(points, [], faces)
    mesh.materials.append(material)
    mesh.shade_smooth()
    bpy.context.scene.collection.objects.link(bpy.data.objects.new("Mesh", mesh))


def add_sun(tilt: float, heading: float, strength: float) -> None:
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.color, sun.data.angle = strength, (1, 0.88, 0.72), 0.06
    sun.rotation_euler = tilt, 0, heading
    bpy.context.scene.collection.objects.link(sun)


def add_camera(place: Triple, target: Triple, lens: float) -> Any:
    camera = bpy.context.scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    camera.location, camera.data.lens, camera.data.clip_end = place, lens, 2000
    camera.rotation_euler = (Vector(target) - Vector(place)).to_track_quat("-Z", "Y").to_euler()
    bpy.context.scene.collection.objects.link(camera)
    return camera


def render(path: Path, width: int, height: int, samples: int) -> None:
    """A JPEG, or a PNG with a clear background."""
    scene, clear = bpy.context.scene, path.suffix == ".png"
    scene.render.engine, scene.cycles.samples, scene.cycles.max_bounces = "CYCLES", samples, 3
    scene.render.resolution_x, scene.render.resolution_y, scene.render.film_transparent = width, height, clear
    scene.view_settings.view_transform = "Standard"
    output = scene.render.image_settings
    output.file_format = "PNG" if clear else "JPEG"
    output.color_mode, output.quality, scene.render.use_stamp_filename = "RGBA" if clear else "RGB", 92, False
    scene.render.filepath = str(path)
    bpy.ops.render.render(write_still=True)


@cache
def _unit_shape(shape: str, material: Any) -> Any:
    built, mesh = bmesh.new(), bpy.data.meshes.new(shape)
    if shape == "ball":
        bmesh.ops.create_icosphere(built, subdivisions=4, radius=1)
    elif shape in ("box", "roof"):
        for corner in bmesh.ops.create_cube(built, size=2)["verts"]:
            corner.co.x *= 0.02 if shape == "roof" and corner.co.z > 0 else 1
    else:
        bmesh.ops.create_cone(built, cap_ends=True, segments=20, radius1=1, radius2=float(shape == "post"), depth=2)
    built.to_mesh(mesh)
    mesh.materials.append(material)
    mesh.shade_smooth()
    mesh.set_sharp_from_angle(angle=0.6)
    return mesh


def _node(tree: Any, kind: str, *inputs: Any) -> Any:
    node = tree.nodes.new(f"ShaderNode{kind}")
    for socket, value in zip(node.inputs, inputs, strict=False):
        if isinstance(value, bpy.types.NodeSocket):
            tree.links.new(value, socket)
        else:
            socket.default_value = value
    return node


def _noise(tree: Any, place: Any, scale: float) -> Any:
    noise = _node(tree, "TexNoise", place)
    noise.inputs["Scale"].default_value, noise.inputs["Detail"].default_value = scale, 6
    noise.inputs["Roughness"].default_value = 0.62
    return noise.outputs[0]


def _ramp(tree: Any, factor: Any, stops: dict[float, Triple]) -> Any:
    ramp = _node(tree, "ValToRGB", factor)
    for element, (position, colour) in zip(ramp.color_ramp.elements, stops.items(), strict=True):
        element.position, element.color = position, (*colour, 1)
    return ramp.outputs[0]
