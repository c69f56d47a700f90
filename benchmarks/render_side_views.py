"""Renders villages in Cycles, with their depth and their true side views, for `side_views.py`.

.venvs/bpy-4.5/bin/python -m benchmarks.render_side_views FOLDER
"""

import json
import sys
from pathlib import Path

import bpy
from mathutils import Vector

from examples.modelling import add_camera, render
from examples.village import build_village

SIZE, SAMPLES = (480, 320), 6
STANDPOINTS = {1: (0, 0, 0), 2: (0.4, 5.5, 0.2), 3: (0.6, 1.6, -0.6)}  # by seed, from the example's own
STEPS = {"left": (-0.6, 0), "right": (0.6, 0), "up": (0, 0.45)}  # metres to the right and up


def render_depth(path: Path) -> None:
    scene = bpy.context.scene
    scene.view_layers[0].use_pass_z, scene.cycles.samples, scene.cycles.use_denoising = True, 1, False
    scene.render.image_settings.file_format, scene.render.filepath = "OPEN_EXR_MULTILAYER", str(path)
    bpy.ops.render.render(write_still=True)


def main(folder: Path) -> None:
    for seed, offset in STANDPOINTS.items():
        place, target, lens = build_village(seed)
        camera, case = add_camera(Vector(place) + Vector(offset), target, lens), folder / f"village-{seed}"
        start = camera.location.copy()
        for name, step in (STEPS | {"picture": (0, 0)}).items():
            camera.location = start + camera.rotation_euler.to_matrix() @ Vector((*step, 0))
            render(case / f"{name}.jpg", *SIZE, SAMPLES)
        render_depth(case / "depth.exr")
        (case / "truth.json").write_text(json.dumps({"angle": camera.data.angle, "steps": STEPS}))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
