"""Clips for a T-Director: of each video, the liveliest stretch in which the camera stands still."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from ....contract.director_options import DatasetOptions
from ....contract.errors import InputError
from ....contract.file_kinds import VIDEOS
from ...job import Job
from ...media.video import Video
from ...scene.footage.bars import bar_shares, without_bars
from .dataset import RATE, Clip, Verdict, caption_of, videos_in
from .footage import clock_of, evenly_timed, fitted_clip
from .stillness import SIZE, Movement, movement_in

_LOOKS, _MOST_STRETCHES = 13, 12


def videos_among(path: Path) -> list[Path]:
    if path.is_dir():
        return videos_in(path)
    return [path] if path.suffix.lower() in VIDEOS else []


def still_clips(verdicts: Sequence[Verdict], options: DatasetOptions, job: Job) -> Iterator[Clip]:
    kept = 0
    for verdict in job.steps(verdicts):
        if kept == options.clips:
            verdict.reason = "earlier videos gave enough clips"
            continue
        try:
            clip = _clip_of(Video(Path(verdict.input)), verdict, options)
        except InputError as error:
            verdict.reason = error.message
            continue
        if clip:
            kept, verdict.clips = kept + 1, 1
            yield clip


def _clip_of(video: Video, verdict: Verdict, options: DatasetOptions) -> Clip | None:
    clock = clock_of(video)
    length = min((options.frames - 1) / RATE, np.ptp(clock))
    starts = np.linspace(clock[0], clock[-1] - length, min(round(2 * np.ptp(clock) / length) - 1, _MOST_STRETCHES))
    movements = _movements(video, [evenly_timed(clock, start, start + length, _LOOKS) for start in starts])
    start, best = max(zip(starts, movements, strict=True), key=lambda each: (not each[1].objection, each[1].subject))
    verdict.reason = best.objection
    verdict.figures = {"moving_border": round(best.border, 3), "moving_subject": round(best.subject, 3)}
    if verdict.reason:
        return None
    numbers = evenly_timed(clock, start, start + length, options.frames)
    frames = fitted_clip(video, numbers, options.frames, options.width, options.height)
    return Clip(frames, caption_of(video.path), {"input": verdict.input, "frames": [numbers[0], numbers[-1]]})


def _movements(video: Video, stretches: Sequence[Sequence[int]]) -> list[Movement]:
    read = list(video.frames(SIZE, {number for stretch in stretches for number in stretch}))
    bars = bar_shares(read)
    grey = {frame.number: cv2.cvtColor(without_bars(frame, bars).pixels, cv2.COLOR_RGB2GRAY) for frame in read}
    return [movement_in(np.array([grey[number] for number in stretch])) for stretch in stretches]
