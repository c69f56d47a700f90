"""Chooses a scene's route by its inputs."""

from pathlib import Path

from ...contract.file_kinds import VIDEOS
from ...contract.scene_request import SceneRequest
from ..job import Job
from .scene import Scene


def make_scene(request: SceneRequest, job: Job) -> Scene:
    first = Path(request.inputs[0])
    if len(request.inputs) > 1 or first.is_dir() or first.suffix.lower() in VIDEOS:
        from .footage.pipeline import reconstruct

        return reconstruct(request, job)
    from .instant.pipeline import lift_picture

    return lift_picture(request, job)
