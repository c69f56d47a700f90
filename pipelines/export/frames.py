"""A scene as PLY files: one for each frame of a 4D scene."""

import shutil
from collections.abc import Callable
from pathlib import Path

from ...contract.errors import InputError
from ...contract.motion import read_motion
from ...contract.ply import read_ply, write_ply
from ...contract.publishing import nearest_existing, publishing
from ...contract.results import MOTION, SCENE, Report
from ..scene.moving.rig import splats_at


def export_frames(result: Path, folder: Path, tell: Callable[[str], None]) -> None:
    """`tell` hears how large they will be, before any is written. No file is ever replaced."""
    Report.read(result)
    if not (result / SCENE).is_file():
        raise InputError(f"{result} holds no scene.", "Choose the result of `splatween scene`.")
    motion = read_motion(result / MOTION) if (result / MOTION).is_file() else None
    names = [f"frame_{frame:04}.ply" for frame in range(motion.frames)] if motion else [SCENE]
    if taken := [name for name in names if (folder / name).exists()]:
        raise InputError(f"{folder / taken[0]} is already there.", "Choose another folder.")
    if not nearest_existing(folder).is_dir():
        raise InputError(f"{nearest_existing(folder)} is not a folder.", "Choose another output folder.")
    size, free = len(names) * (result / SCENE).stat().st_size, shutil.disk_usage(nearest_existing(folder)).free
    if size > free:
        raise InputError(
            f"The files need {size / 1e6:,.0f} MB, and {free / 1e6:,.0f} MB is free.", "Choose another disk."
        )
    tell(
        f"{len(names)} frames at {motion.rate:.4g} a second take {size / 1e6:,.0f} MB."
        if motion
        else f"It takes {size / 1e6:,.0f} MB."
    )
    first = read_ply(result / SCENE)
    with publishing(folder, replacing=()) as partial:
        for frame, name in enumerate(names):
            write_ply(partial / name, splats_at(first, motion, frame) if motion else first)
