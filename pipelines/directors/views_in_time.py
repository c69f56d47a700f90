"""DimensionX's multi-view video: the subject's motion, an orbit of each key frame, and time and view swapped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from ...contract.arrays import Bytes
from ...presets.directors import DirectorQuality
from ...presets.moving_qualities import MovingQuality
from ..job import Job
from ..media.pictures import Picture
from ..models import hub
from ..models.diffusion import borrowing_the_card
from ..scene.footage.flow import pixel_grid, sampled
from ..scene.moving.clips import changes
from .casting import Cast
from .denoising import Script
from .framing import Framing
from .retiming import colour_flow, in_between
from .video_model import VideoModel

SHARING, REFINEMENT = 0.9, 0.7  # the paper's strengths
_BLEND, _BLEND_SHARE = 0.3, 0.1  # how far, and for what share of the steps; the paper gives neither


class ViewsInTime(NamedTuple):
    videos: Bytes  # (views, frames, height, width, 3); the first is the T-Director's own
    reference: int  # the frame whose orbit the others share


class _Brief(NamedTuple):
    prompt: int
    script: Script
    kept: Any  # the numbers of the frames
    start: Bytes | None = None  # the video that all start from; without one, a script of less strength redoes its own


@dataclass(frozen=True)
class _Crew:
    """Films each video once. The model is loaded only if one is not in the cache."""

    adapters: tuple[str, ...]
    prompts: tuple[str, ...]
    seed: int
    quality: DirectorQuality
    revisions: tuple[str, ...]

    def make(self, brief: _Brief, item: Bytes, job: Job, advance: Callable[[float], None]) -> Bytes:
        """From the item's first frame. With one seed, all that start from one video start from the same latents."""
        start = item if brief.start is None and brief.script.strength < 1 else brief.start

        def compute() -> dict[str, Any]:
            with borrowing_the_card():
                texts, random = self._texts[brief.prompt], torch.Generator().manual_seed(self.seed)
                script = replace(brief.script, reference=None if start is None else self.model.encode(start, random))
                return {
                    "frames": self.model.decode(self.model.film(item[0], texts, script, self.seed, advance))[brief.kept]
                }

        inputs = item, self.prompts[brief.prompt], brief, self.seed, self.quality, self.revisions
        return job.cached("director's view", inputs, compute)["frames"]

    @cached_property
    def model(self) -> VideoModel:
        weights = Job().weights
        return VideoModel(weights("cogvideox"), {name: weights(name) for name in self.adapters}, self.quality)

    @cached_property
    def _texts(self) -> list[torch.Tensor]:
        return self.model.read(self.prompts)


def film_views(
    picture: Picture, cast: Cast, words: str, seed: int, quality: DirectorQuality, moving: MovingQuality, job: Job
) -> ViewsInTime:
    with borrowing_the_card():
        return _filmed(picture, cast, words, seed, quality, moving, job)


def _filmed(
    picture: Picture, cast: Cast, words: str, seed: int, quality: DirectorQuality, moving: MovingQuality, job: Job
) -> ViewsInTime:
    for name in cast.models:
        job.weights(name)
    prompts = Cast((), animated=True).prompt(words), replace(cast, animated=False).prompt(words)
    crew = _Crew(cast.adapters, prompts, seed, quality, tuple(hub.revision_of(name) for name in cast.models))
    model = crew.model
    every, views = np.arange(model.frames), _spread_over(model.frames, moving.views)
    work = 2 + SHARING * (min(moving.key_frames, model.frames) - 1) + REFINEMENT * (len(views) - 1) * moving.refined
    minutes = work * quality.steps * model.seconds_a_step() / 60
    job.figures |= {"memory_plan": str(model.plan), "estimated_minutes": round(minutes, 1)}
    stage, done = f"Filming, about {max(round(minutes), 1)} min", 0.0
    job.expect({stage: 1})

    def filmed(brief: _Brief, items: Sequence[Bytes]) -> list[Bytes]:
        nonlocal done
        earlier, done = done, done + brief.script.strength * len(items)
        return job.spread(
            crew, brief, items, lambda share: job.advance(min((earlier + share * (done - earlier)) / work, 1))
        )

    framing, across = Framing.of(picture, model.width, model.height), slice(None, None, -1 if cast.mirrored else 1)
    in_time, in_space = Script(quality.steps, (cast.time,)), Script(quality.steps, cast.camera_adapters)
    with job.stage(stage):
        (motion,) = filmed(_Brief(0, in_time, every), [framing.framed(picture)[None, :, across].copy()])
        reference, keys = reference_frame(motion), _spread_over(model.frames, moving.key_frames)
        keys[abs(keys - reference).argmin()] = reference
        (orbit,) = filmed(_Brief(1, in_space, every), [motion[reference, None]])
        sharing = replace(in_space, strength=SHARING, blend=_BLEND, blend_steps=round(_BLEND_SHARE * quality.steps))
        others = iter(filmed(_Brief(1, sharing, views, orbit), [motion[key, None] for key in keys if key != reference]))
        orbits = np.array([orbit[views] if key == reference else next(others) for key in keys])
        videos = [motion, *(in_between(each, keys, model.frames) for each in orbits.swapaxes(0, 1)[1:])]
        if moving.refined:
            videos[1:] = filmed(_Brief(0, replace(in_time, strength=REFINEMENT), every), videos[1:])
    cut = framing.cut(np.array(videos)[:, :, :, across]).copy()
    job.figures |= {"reference_frame": reference, "matched_kilopixels": round(matched_pixels(cut[:, keys]) / 1000, 1)}
    return ViewsInTime(cut, reference)


def reference_frame(video: Bytes) -> int:
    """The one in which what moves is largest, and moves most."""
    masks = changes(video, np.median(video, 0).astype(np.uint8))
    speeds = [np.linalg.norm(colour_flow(frame, video[abs(index - 1)]), axis=2) for index, frame in enumerate(video)]
    measures = np.array(
        [(mask.sum(), (mask * speed).sum() / max(mask.sum(), 1)) for mask, speed in zip(masks, speeds, strict=True)]
    )
    return int((measures / (measures.max(0) + 1e-9)).sum(1).argmax())


def matched_pixels(videos: Bytes) -> float:
    """The mean between neighbouring views at one time: those whose flow comes back, and keeps their colour."""
    counts, grid = [], pixel_grid(*videos.shape[2:4])
    for first, second in zip(
        videos[:-1].reshape(-1, *videos.shape[2:]), videos[1:].reshape(-1, *videos.shape[2:]), strict=True
    ):
        onward = colour_flow(first, second)
        returning = np.linalg.norm(onward + sampled(colour_flow(second, first), grid + onward), axis=2) < 1
        counts.append(np.sum(returning & (cv2.absdiff(first, sampled(second, grid + onward)).max(2) < 20)))
    return float(np.mean(counts))


def _spread_over(frames: int, count: int) -> np.ndarray:
    return np.linspace(0, frames - 1, min(count, frames)).round().astype(int)
