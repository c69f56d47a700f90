"""A short real run of each installed model, which shows that its files load and give sound numbers."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..contract.errors import SplatweenError
from ..presets.directors import director_qualities, directors
from ..presets.models import models
from .job import Job
from .media.pictures import Picture


def try_model(name: str, picture: Picture) -> None:
    """Raises the error that a job would."""
    from .models.diffusion import borrowing_the_card

    trial = _video if name in directors() else _TRIALS[name]
    with borrowing_the_card():
        values = np.asarray(trial(name, picture, Job()), np.float32)
    if not np.isfinite(values).all() or not np.ptp(values):
        raise SplatweenError(f"{models()[name].title} runs, but its output is blank.", "Download it again.")


def _features(name: str, picture: Picture, job: Job) -> Any:
    from .models.dino import Dino

    return Dino(job.weights(name)).tokens(picture.colours, (4, 4), (12,))


def _depth(name: str, picture: Picture, job: Job) -> Any:
    from .models.depth import estimate_depth

    return estimate_depth(picture.colours, job, builtin=name != "depth").nearness


def _video(name: str, picture: Picture, job: Job) -> Any:
    """One step. A director is tried by what it changes."""
    from .directors.casting import FULL_ORBIT
    from .directors.denoising import Script
    from .directors.framing import Framing
    from .directors.video_model import VideoModel

    adapters = {name: job.weights(name)} if name in directors() else {}
    checkpoint = job.weights(name) if name == FULL_ORBIT else None
    model = VideoModel(job.weights("cogvideox"), adapters, director_qualities()["standard"], checkpoint)
    given = Framing.of(picture, model.width, model.height).framed(picture), model.read(["A ball"])[0]
    plain, *directed = (
        model.film(*given, Script(1, cast), 0, job.advance) for cast in dict.fromkeys([(), tuple(adapters)])
    )
    return (directed[0] - plain).float().cpu() if directed else model.decode(plain[:, :3])


def _bridge(_: str, picture: Picture, job: Job) -> Any:
    from .directors.bridging import bridge

    quality = replace(director_qualities()["standard"], bridge_frames=5, bridge_steps=2, bridge_pixels=128 * 128)
    return bridge([picture, picture], ["A ball"], int(np.random.default_rng().integers(2**31)), quality, job)[1:-1]


def _inpainter(name: str, picture: Picture, job: Job) -> Any:
    from .scene.instant.painting import Painter

    hole = np.zeros((picture.height, picture.width), bool)
    hole[:, : picture.width // 4] = True
    return Painter(job.weights(name), 0, lambda: None).paint(
        picture.colours, np.ones(hole.shape, np.float32), ~hole, hole
    )[hole]


def _shape(name: str, picture: Picture, job: Job) -> Any:
    from .models.hunyuan import Shaper, check_shaper

    check_shaper()
    pixels = np.dstack([picture.colours, np.ptp(picture.colours, axis=2) > 0.1])
    return Shaper(job.weights(name)).shape((255 * pixels).astype(np.uint8), 10, 48, 0, job.advance)[0]


_TRIALS: dict[str, Callable[[str, Picture, Job], Any]] = {
    "features": _features,
    "depth": _depth,
    "builtin-depth": _depth,
    "cogvideox": _video,
    "orbit-360": _video,
    "bridge": _bridge,
    "inpainter": _inpainter,
    "hunyuan3d": _shape,
}
