"""Other makers' readers. `npm ci` in this folder installs them; they need Node.js 22, and the engines Chromium."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

HERE = Path(__file__).parent
SPLAT_TRANSFORM = HERE / "node_modules/@playcanvas/splat-transform/bin/cli.mjs"


def node(*arguments):
    if not SPLAT_TRANSFORM.exists():
        pytest.skip("The outside readers are not installed; run `npm ci` in tests/readers.")
    done = subprocess.run(["node", *map(str, arguments)], capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    return done.stdout


def converted(source, name, *flags):
    """By splat-transform."""
    node(SPLAT_TRANSFORM, "--overwrite", "--gpu", "cpu", *flags, source, source.with_name(name))
    return source.with_name(name)


def gltf_errors(path):
    return json.loads(node(HERE / "validate.js", path))


def shot(engine, file, camera, signs, **more):
    """`signs` take the camera's world to the engine's."""
    pose = np.diag(signs) @ camera.camera_to_world[:3] * (1, -1, -1, 1)
    return {
        "engine": engine,
        "file": str(file),
        "size": [camera.width, camera.height],
        "place": pose[:, 3].tolist(),
        "turn": Rotation.from_matrix(pose[:, :3]).as_quat().tolist(),
        "degrees": np.degrees(2 * np.arctan(camera.height / 2 / camera.fy)),
    } | more


def drawn(folder, shots):
    if not (browser := shutil.which("chromium")):
        pytest.skip("There is no `chromium` on the PATH.")
    shots = [each | {"picture": str(folder / f"shot{number}.png")} for number, each in enumerate(shots)]
    node(HERE / "draw.js", browser, json.dumps(shots))
    return [np.asarray(Image.open(each["picture"]).convert("RGB")) / 255 for each in shots]
