"""DimensionX's multi-view video: the subject's motion, an orbit of each key frame, and time and view swapped."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch

from ...contract.arrays import Bytes
from ...presets.directors import TIME, DirectorQuality
from ...presets.moving_qualities import MovingQuality
from ..job import Job
from ..media.pictures import Picture
from ..models import hub
from ..models.diffusion import borrowing_the_card
from ..scene.footage.flow import flow_between, pixel_grid, sampled
from ..scene.moving.clips import changes
from .casting import Cast
from .denoising import Script
from .framing import Framing
from .video_model import VideoModel

SHARING, REFINEMENT = 0.9, 0.7  # the paper's strengths
_BLEND, _BLEND_SHARE = 0.3, 0.1  # how far, and for what share of the steps; the paper gives neither


class ViewsInTime(NamedTuple):
    videos: Bytes  # (views, frames, height, width, 3); the first is the T-Director's own
    reference: int  # the frame whose orbit the others share


@dataclass(frozen=True, eq=False)
class _Crew:
    """Films each video once. The model is loaded only if one is not in the cache."""

    model: VideoModel
    prompts: Sequence[str]
    seed: int
    key: Any
    job: Job

    def video(
        self,
        first: Bytes,
        prompt: int,
        script: Script,
        start: Bytes | None,
        kept: Any,
        advance: Callable[[float], None],
    ) -> Bytes:
        """The `kept` frames. With one seed, all that start from one video start from the same noised latents."""

        def compute() -> dict[str, Any]:
            texts = self._texts[prompt]
            reference = None if start is None else self.model.encode(start, torch.Generator().manual_seed(self.seed))
            latents = self.model.film(first, texts, replace(script, reference=reference), self.seed, advance)
            return {"frames": self.model.decode(latents)[kept]}

        return self.job.cached(
            "director's view", (first, self.prompts[prompt], script, start, kept, self.seed, self.key), compute
        )["frames"]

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
    model = VideoModel(job.weights("cogvideox"), {name: job.weights(name) for name in cast.adapters}, quality)
    prompts = Cast((), animated=True).prompt(words), replace(cast, animated=False).prompt(words)
    crew = _Crew(model, prompts, seed, (quality, [hub.revision_of(name) for name in cast.models]), job)
    every, views = np.arange(model.frames), _spread_over(model.frames, moving.views)
    work = 2 + SHARING * (min(moving.key_frames, model.frames) - 1) + REFINEMENT * (len(views) - 1) * moving.refined
    minutes = work * quality.steps * model.seconds_a_step() / 60
    job.figures |= {"memory_plan": str(model.plan), "estimated_minutes": round(minutes, 1)}
    stage, done = f"Filming, about {max(round(minutes), 1)} min", 0.0
    job.expect({stage: 1})

    def filmed(first: Bytes, prompt: int, script: Script, start: Bytes | None, kept: Any) -> Bytes:
        nonlocal done
        frames = crew.video(
            first,
            prompt,
            script,
            start,
            kept,
            lambda share: job.advance(min((done + share * script.strength) / work, 1)),
        )
        done += script.strength
        return frames

    framing, across = Framing.of(picture, model.width, model.height), slice(None, None, -1 if cast.mirrored else 1)
    in_time, in_space = Script(quality.steps, (TIME,)), Script(quality.steps, cast.camera_adapters)
    with job.stage(stage):
        motion = filmed(framing.framed(picture)[:, across].copy(), 0, in_time, None, every)
        reference, keys = reference_frame(motion), _spread_over(model.frames, moving.key_frames)
        keys[abs(keys - reference).argmin()] = reference
        orbit = filmed(motion[reference], 1, in_space, None, every)
        sharing = replace(in_space, strength=SHARING, blend=_BLEND, blend_steps=round(_BLEND_SHARE * quality.steps))
        orbits = np.array(
            [orbit[views] if key == reference else filmed(motion[key], 1, sharing, orbit, views) for key in keys]
        )
        videos = [motion, *(in_between(each, keys, model.frames) for each in orbits.swapaxes(0, 1)[1:])]
        if moving.refined:
            videos[1:] = [filmed(each[0], 0, replace(in_time, strength=REFINEMENT), each, every) for each in videos[1:]]
    cut = framing.cut(np.array(videos)[:, :, :, across]).copy()
    job.figures |= {"reference_frame": reference, "matched_kilopixels": round(matched_pixels(cut[:, keys]) / 1000, 1)}
    return ViewsInTime(cut, reference)


def reference_frame(video: Bytes) -> int:
    """The one in which what moves is largest, and moves most."""
    masks = changes(video, np.median(video, 0).astype(np.uint8))
    speeds = [np.linalg.norm(_flow(frame, video[abs(index - 1)]), axis=2) for index, frame in enumerate(video)]
    measures = np.array(
        [(mask.sum(), (mask * speed).sum() / max(mask.sum(), 1)) for mask, speed in zip(masks, speeds, strict=True)]
    )
    return int((measures / (measures.max(0) + 1e-9)).sum(1).argmax())


def in_between(frames: Bytes, keys: np.ndarray, count: int) -> Bytes:
    """A whole video from its key frames, by optical flow."""
    video, grid = frames[np.searchsorted(keys, range(count)).clip(0, len(keys) - 1)], pixel_grid(*frames.shape[1:3])
    for first, last, start, end in zip(frames, frames[1:], keys, keys[1:], strict=False):
        onward, back = (_flow(first, last), _flow(last, first)) if end > start + 1 else (grid, grid)
        for index in range(start + 1, end):
            share = (index - start) / (end - start)
            ends = sampled(first, grid - share * onward), sampled(last, grid - (1 - share) * back)
            video[index] = cv2.addWeighted(ends[0], 1 - share, ends[1], share, 0)
    return video


def matched_pixels(videos: Bytes) -> float:
    """The mean between neighbouring views at one time: those whose flow comes back, and keeps their colour."""
    counts, grid = [], pixel_grid(*videos.shape[2:4])
    for first, second in zip(
        videos[:-1].reshape(-1, *videos.shape[2:]), videos[1:].reshape(-1, *videos.shape[2:]), strict=True
    ):
        onward = _flow(first, second)
        returning = np.linalg.norm(onward + sampled(_flow(second, first), grid + onward), axis=2) < 1
        counts.append(np.sum(returning & (cv2.absdiff(first, sampled(second, grid + onward)).max(2) < 20)))
    return float(np.mean(counts))


def _flow(first: Bytes, second: Bytes) -> np.ndarray:
    return flow_between(cv2.cvtColor(first, cv2.COLOR_RGB2GRAY), cv2.cvtColor(second, cv2.COLOR_RGB2GRAY), 1)


def _spread_over(frames: int, count: int) -> np.ndarray:
    return np.linspace(0, frames - 1, min(count, frames)).round().astype(int)
