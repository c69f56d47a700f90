"""One or a few pictures to a video, and that to a scene."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ....contract.arrays import Bytes
from ....contract.errors import InputError
from ....contract.file_kinds import VIDEOS, is_footage
from ....contract.results import FRAME_RATE, VIDEO
from ....contract.scene_request import SceneRequest
from ....presets.directors import DirectorQuality, director_qualities
from ...directors import filming
from ...directors.casting import INSTEAD, cast_for
from ...job import Job
from ...media.pictures import fitted_size, read_picture, resized
from ...media.previews import PREVIEW_SIZE, write_video
from ..scene import Scene
from .sparse_views import through_pictures
from .take import Take

_VIDEO_RATE, _VIDEO_LOSS = 8, 10
_FILMING_SHARE = 0.8  # of the progress bar


@dataclass(frozen=True, eq=False)
class Directed:
    frames: Bytes
    video: bytes
    scene: Scene | None

    def write(self, folder: Path) -> None:
        (folder / VIDEO).write_bytes(self.video)
        if self.scene:
            self.scene.write(folder)

    def preview(self) -> Iterator[Bytes]:
        if self.scene:
            return self.scene.preview()
        size = fitted_size(self.frames.shape[2], self.frames.shape[1], PREVIEW_SIZE)
        return (resized(frame, *size) for frame in self.frames for _ in range(FRAME_RATE // _VIDEO_RATE))


def direct(request: SceneRequest, job: Job) -> Directed:
    if any(Path(each).suffix.lower() in VIDEOS for each in request.inputs):
        raise InputError("A director films from pictures, and this is already a video.", "Leave Engine at instant.")
    quality = director_qualities()[request.quality]
    with job.part(0, 1 if request.video_only else _FILMING_SHARE):
        take = (through_pictures if is_footage(request.inputs) else _from_one_picture)(request, quality, job)
    with tempfile.TemporaryDirectory() as scratch, job.part(_FILMING_SHARE, 1):
        video = Path(scratch, VIDEO)
        write_video(video, take.frames, rate=_VIDEO_RATE, loss=_VIDEO_LOSS)
        scene = None if request.video_only else _reconstructed(video, take, request, job)
        return Directed(take.frames, video.read_bytes(), scene)


def _from_one_picture(request: SceneRequest, quality: DirectorQuality, job: Job) -> Take:
    if request.camera_path:
        raise InputError("A director cannot follow a camera's own path.", "Choose a preset, or the instant engine.")
    cast, picture = (
        cast_for(request.camera, request.animate),
        read_picture(Path(request.inputs[0]), quality.picture_size),
    )
    from ...models.plans import require

    require(cast.models, INSTEAD)
    job.expect(filming.STAGES)
    frames = filming.film(picture, cast, request.prompt, request.seed, quality, job)
    return Take(frames, cast.move, picture)


def _reconstructed(video: Path, take: Take, request: SceneRequest, job: Job) -> Scene:
    from ..footage.pipeline import reconstruct_directed

    shot = replace(request, field_of_view=request.field_of_view or take.field_of_view)
    try:
        return reconstruct_directed(video, take.move, take.picture, shot, job)
    except InputError as error:
        remedy = "Try another Seed or move. Video Only shows this video, without filming it again."
        raise InputError(f"The director's video gives no scene. {error.message}", remedy) from error
