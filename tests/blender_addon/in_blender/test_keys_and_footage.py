import os

import bpy
import numpy as np
import pytest


def monkey(name, twist, colour):
    bpy.ops.mesh.primitive_monkey_add(location=(1, 2, 3), rotation=(0, 0, 0.4))
    made, material = bpy.context.object, bpy.data.materials.new(name)
    made.name, made.scale = name, (2, 2, 2)
    if not material.node_tree:
        material.use_nodes = True
    material.node_tree.nodes["Principled BSDF"].inputs["Base Color"].default_value = (*colour, 1)
    made.data.materials.append(material)
    made.modifiers.new("Twist", "SIMPLE_DEFORM").angle = twist
    return made


def places(made, frame):
    bpy.context.scene.frame_set(frame)
    return np.array(
        [
            made.matrix_world @ each.co
            for each in made.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices
        ]
    )


@pytest.fixture
def keys(scene):
    bpy.data.objects.remove(scene.objects["Cube"])
    first, second = monkey("red", 0, (0.8, 0, 0)), monkey("blue", 0.5, (0, 0, 0.8))
    first.select_set(True)
    scene.splatween.job, scene.splatween.morph.quality = "morph", "draft"
    bpy.ops.splatween.add_selected()
    return first, second


def test_selected_objects_morph_on_a_copy_of_the_first_ones_own_mesh(scene, keys, generate):
    (first, second), materials = keys, set(bpy.data.materials)
    assert generate("morph").finished
    morph = scene.objects["red to blue"]
    assert [each.vertices[:] for each in morph.data.polygons] == [each.vertices[:] for each in first.data.polygons]
    assert (morph.data.materials[:], set(bpy.data.materials)) == (first.data.materials[:], materials)
    assert first.data.shape_keys is None and morph.data.uv_layers
    start, end = places(first, 1), places(second, 1)
    np.testing.assert_allclose(places(morph, 1), start, atol=1e-4)
    assert np.linalg.norm(places(morph, 25) - end, axis=1).mean() < 0.35 * np.linalg.norm(start - end, axis=1).mean()


def test_a_meshs_colours_fade_on_the_timeline(scene, keys, generate, render):
    scene.splatween.morph.blend_colours = True
    assert generate("morph").finished
    bpy.data.batch_remove(keys)
    scene.objects["red to blue"].location = (-1, -2, -3)
    shares = []
    for frame in (1, 13, 25):
        scene.frame_set(frame)
        red, _, blue = render(48).mean((0, 1))[:3]
        shares.append(blue / (red + blue))
    assert shares[0] < 0.3 < 0.4 < shares[1] < 0.6 < 0.7 < shares[2]


def test_a_pictures_colours_fade_on_the_timeline(scene, inputs, render, tmp_path):
    bpy.data.objects.remove(scene.objects["Cube"])
    image = bpy.data.images.load(str(inputs / "b.png"))
    image.pixels = (np.reshape(image.pixels, (-1, 4)) * (0.5, 1, 1, 1)).ravel()
    image.save(filepath=str(tmp_path / "b.png"))
    bpy.ops.splatween.generate_morph(
        files=[{"name": str(inputs / "a.png")}, {"name": str(tmp_path / "b.png")}], blend_colours=True
    )
    for frame, red in ((1, 230), (25, 115)):
        scene.frame_set(frame)
        seen = render(160)
        assert np.median(seen[seen[..., 3] > 0.99][:, 0]) == pytest.approx(red / 255, abs=0.05)


def test_an_image_sequence_brings_its_recovered_cameras(scene, inputs, generate, monkeypatch):
    monkeypatch.setenv("SPLATWEEN_PYTHON", os.environ["DOUBLED_PYTHON"])  # for its short training
    image = bpy.data.images.load(str(inputs / "frames" / "frame0.png"))
    image.source, scene.splatween.scene.quality = "SEQUENCE", "draft"
    bpy.ops.splatween.add_image(image=image.name_full)
    assert generate("scene").finished
    views = sorted(bpy.data.collections["frame0 Views"].objects, key=lambda each: each.matrix_world.translation.x)
    assert len(views) >= 7 and views[0].parent.type == "POINTCLOUD"
    turn = (views[0].matrix_world.inverted() @ views[-1].matrix_world).to_quaternion().angle
    assert np.degrees(turn) == pytest.approx(16, abs=3)
    assert abs(views[0].matrix_world.col[0].z) < 0.05
