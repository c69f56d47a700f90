"""A picture and a cast of directors to a video."""

from pathlib import Path
from typing import Any

from ...contract.arrays import Bytes
from ...presets.directors import DirectorQuality
from ..job import Job
from ..media.pictures import Picture
from ..models import hub
from .casting import FULL_ORBIT, Cast
from .framing import Framing

STAGES: dict[str, float] = {"Reading the prompt": 5, "Loading the director": 8, "Filming": 80, "Developing": 7}


def film(picture: Picture, cast: Cast, words: str, seed: int, quality: DirectorQuality, job: Job) -> Bytes:
    """(frames, height, width, 3), in the picture's own shape. A video is filmed once, and then comes from the cache."""
    paths, prompt = {name: job.weights(name) for name in cast.models}, cast.prompt(words)

    def compute() -> dict[str, Any]:
        from ..models.diffusion import borrowing_the_card

        with borrowing_the_card():
            return {"frames": _filmed(picture, cast, prompt, seed, quality, paths, job)}

    job.figures |= {"prompt": prompt, "mirrored": cast.mirrored}
    inputs = picture.flattened, cast, prompt, seed, quality, [hub.revision_of(name) for name in cast.models]
    return job.cached("director's video", inputs, compute)["frames"]


def _filmed(
    picture: Picture, cast: Cast, prompt: str, seed: int, quality: DirectorQuality, paths: dict[str, Path], job: Job
) -> Bytes:
    from .denoising import Script
    from .video_model import VideoModel

    with job.stage("Reading the prompt"):
        adapters = {name: paths[name] for name in cast.adapters}
        model = VideoModel(paths["cogvideox"], adapters, quality, paths.get(FULL_ORBIT))
        (texts,) = model.read([prompt])
    job.figures["memory_plan"] = str(model.plan)
    with job.stage("Loading the director"):
        _ = model.transformer
    framing, across = Framing.of(picture, model.width, model.height), slice(None, None, -1 if cast.mirrored else 1)
    subject = (cast.time,) * cast.animated
    with job.stage("Filming"):
        script = Script(quality.steps, cast.camera_adapters or subject, later=subject)
        latents = model.film(framing.framed(picture)[:, across].copy(), texts, script, seed, job.advance)
    with job.stage("Developing"):
        return framing.cut(model.decode(latents)[:, :, across]).copy()
