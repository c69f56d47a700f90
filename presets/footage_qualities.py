"""The quality levels of a scene from a video or photos."""

from dataclasses import dataclass
from functools import cache

from .tables import BUILT_IN, read_tables


@dataclass(frozen=True)
class FootageQuality:
    name: str
    size: int  # the most pixels along the long side, for training
    frames: int  # the most that are chosen from a video
    photos: int
    feature_size: int  # the long side at which photos are matched
    depth_size: int  # and of the depth maps
    prior_tokens: int  # of the depth model's look at each frame; 0 does without it
    splats: int  # the budget
    steps: int
    degree: int  # of the spherical harmonics


@cache
def footage_qualities() -> dict[str, FootageQuality]:
    return read_tables(BUILT_IN / "footage_qualities.toml", FootageQuality)
