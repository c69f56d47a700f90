import json
import os
import subprocess
import sys
from pathlib import Path

import bpy
import numpy as np
import pytest


def files(*paths):
    return [{"name": str(path)} for path in paths]


def vertices_at(morph, frame):
    bpy.context.scene.frame_set(frame)
    return np.array([each.co for each in morph.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices])


def test_blender_finds_the_zip_valid():
    (tool,) = Path(bpy.utils.resource_path("LOCAL")).rglob("blender_ext.py")
    assert subprocess.run([sys.executable, tool, "validate", os.environ["EXTENSION"]]).returncode == 0


def test_a_scene_renders_as_its_picture_without_the_addon(scene, inputs, reopened_without_addon, render, pixels):
    scene.frame_set(240)
    depth = str(inputs / "depth.png")
    assert bpy.ops.splatween.generate_scene(files=files(inputs / "stage.png"), camera="orbit-left", depth=depth) == {
        "FINISHED"
    }
    scene = reopened_without_addon()
    assert (scene.objects["stage"].type, scene.camera.name, scene.frame_end) == ("POINTCLOUD", "stage Camera", 312)
    start = scene.camera.matrix_world.copy()
    assert start.col[1].z > 0.99
    error = render(96)[..., :3] - pixels(inputs / "stage.png")[..., :3].reshape(64, 2, 96, 2, 3).mean((1, 3))
    assert -10 * np.log10(np.mean(error**2)) > 24
    scene.frame_set(312)
    assert scene.camera.matrix_world.translation.x < start.translation.x - 0.9
    assert np.mean(render(48)[..., 3] < 0.5) < 0.002


def test_a_morph_plays_from_the_current_frame_without_the_addon(scene, inputs, reopened_without_addon, render):
    scene.frame_set(10)
    scene.render.fps = 48
    bpy.data.objects.remove(scene.objects["Cube"])
    assert bpy.ops.splatween.generate_morph(files=files(inputs / "a.png", inputs / "b.png")) == {"FINISHED"}
    morph = reopened_without_addon().objects["a to b"]
    before, first, middle, last, after = (vertices_at(morph, frame) for frame in (1, 10, 34, 58, 70))
    np.testing.assert_allclose(before, first, atol=1e-5)
    np.testing.assert_allclose(after, last, atol=1e-5)
    leans = [np.corrcoef(each[:, 0], each[:, 2])[0, 1] for each in (first, middle, last)]
    assert leans[0] > 0.2 > abs(leans[1]) > -0.2 > leans[2]
    seen = render(160)
    red, green, blue = np.median(seen[seen[..., 3] > 0.99][:, :3], 0)
    assert (red, green, blue) == pytest.approx((230 / 255, 140 / 255, 30 / 255), abs=0.05)


def test_a_faulty_picture_is_reported_and_adds_nothing(scene, tmp_path):
    (tmp_path / "notes.png").write_text("words")
    with pytest.raises(RuntimeError, match="not a picture"):
        bpy.ops.splatween.generate_scene(files=files(tmp_path / "notes.png"))
    assert len(scene.objects) == 3


def test_a_result_folder_can_be_imported_again(scene, inputs):
    bpy.ops.splatween.generate_scene(files=files(inputs / "stage.png"), quality="draft", amount=0.7)
    request = json.loads(scene.objects["stage"]["splatween_report"])["request"]
    assert request["amount"] == 0.7
    bpy.ops.splatween.import_result(directory=request["output"])
    assert len(scene.objects["stage.001"].data.points) == len(scene.objects["stage"].data.points)
