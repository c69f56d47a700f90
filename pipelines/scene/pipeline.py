"""Chooses a scene's route by its inputs."""

from ...contract.file_kinds import is_footage
from ...contract.scene_request import SceneRequest
from ..job import Job
from .scene import Scene


def make_scene(request: SceneRequest, job: Job) -> Scene:
    if is_footage(request.inputs):
        from .footage.pipeline import reconstruct

        return reconstruct(request, job)
    from .instant.pipeline import lift_picture

    return lift_picture(request, job)
