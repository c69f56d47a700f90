"""`splatween doctor`: runs each kind of job on a tiny input, which proves the installation and compiles its kernels."""

import platform
import tempfile
import time
from importlib import metadata
from pathlib import Path

from ..contract.morph_request import MorphRequest
from ..contract.scene_request import SceneRequest
from ..contract.version import VERSION
from ..presets import folders
from ..presets.models import models
from .failures import explained
from .listings import list_models, state_of


def examine() -> None:
    print(f"Splatween {VERSION}, Python {platform.python_version()}, {platform.platform()}")
    print(", ".join(f"{name} {metadata.version(name)}" for name in ("torch", "numba", "numpy", "transformers", "rpyc")))
    print(f"Home: {folders.home()}")
    list_models()
    from ..pipelines.run import run

    with tempfile.TemporaryDirectory() as scratch:
        pictures = tuple(str(_ball(Path(scratch, f"{width}.png"), width)) for width in (30, 40))
        output = str(Path(scratch, "result"))
        scene = SceneRequest(inputs=pictures[:1], output=output, quality="draft", depth="builtin")
        for request in (scene, MorphRequest(inputs=pictures, output=output, quality="draft")):
            started = time.perf_counter()
            run(request)
            print(f"A small {request.job} took {time.perf_counter() - started:.1f} s.")
    print("All is well.")


def try_models() -> int:
    """The exit status. One model's failure does not stop the others."""
    from ..pipelines.media.pictures import read_picture
    from ..pipelines.trials import try_model

    with tempfile.TemporaryDirectory() as scratch:
        picture, status = read_picture(_ball(Path(scratch, "ball.png"), 30)), 0
    for model in (each for each in models().values() if state_of(each) != "missing"):
        started = time.perf_counter()
        try:
            try_model(model.name, picture)
            print(f"{model.title} works ({time.perf_counter() - started:.1f} s).", flush=True)
        except Exception as error:
            status = 1
            print(f"{model.title} fails. {explained(error)}", flush=True)
    return status


def _ball(path: Path, half_width: int) -> Path:
    from PIL import Image, ImageDraw

    picture = Image.merge("RGB", [Image.linear_gradient("L").resize((128, 128))] * 3)
    ImageDraw.Draw(picture).ellipse((64 - half_width, 34, 64 + half_width, 100), "orangered", "navy", 4)
    picture.save(path)
    return path
