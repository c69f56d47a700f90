"""Stands in for the video model: it films a ray-traced ball that rolls, or an orbit of the moment that it is given."""

import operator
import time
from typing import Any

import numpy as np

from splatween.contract.arrays import Bytes
from splatween.pipelines.directors.denoising import Script
from splatween.pipelines.directors.video_model import VideoModel
from tests.pipelines.scene.footage import studio
from tests.pipelines.scene.moving import rolling

SECONDS = 5  # that a video keeps its machine waiting, as a graphics card would


def stand_in() -> None:
    rolling.shorten_training(operator.setitem)
    for name, double in {"film": _film, "encode": lambda *_: None, "decode": lambda _, frames: frames}.items():
        setattr(VideoModel, name, double)


def _film(model: VideoModel, picture: Bytes, _texts: Any, script: Script, *_: Any) -> Bytes:
    time.sleep(SECONDS)
    poses, times = studio.poses(model.frames, orbit_right=-25), np.linspace(0, rolling.FRAMES - 1, model.frames)
    motion = np.array([rolling.traced(poses[0], each)[0] for each in times])
    if script.directors == ("time",):
        return motion
    moment = times[abs(motion.astype(int) - picture).sum((1, 2, 3)).argmin()]
    return np.array([rolling.traced(pose, moment)[0] for pose in poses])
