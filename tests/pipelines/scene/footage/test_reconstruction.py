from dataclasses import replace

import numpy as np
import pytest

from splatween.contract.cameras import read_cameras
from splatween.contract.errors import Cancelled, InputError
from splatween.contract.ply import read_ply
from splatween.contract.scene_request import SceneRequest
from splatween.pipelines.job import Job
from splatween.pipelines.run import run
from splatween.pipelines.scene.footage import pipeline
from splatween.pipelines.splats.render import render
from splatween.presets.footage_qualities import footage_qualities
from tests.pipelines.scene.footage import studio


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    short = {
        name: replace(quality, steps=150, splats=8000, depth_size=120, size=160)
        for name, quality in footage_qualities().items()
    }
    monkeypatch.setattr(pipeline, "footage_qualities", lambda: short)


def reconstructed(path, job=None, **options):
    request = SceneRequest(inputs=(str(path),), output="unused", **{"quality": "draft"} | options)
    return pipeline.reconstruct(request, job or Job())


def in_role(cameras, *roles):
    return [camera for camera in cameras if camera.role in roles]


def psnr(splats, camera, pose):
    wanted = studio.traced(pose, 3 * camera.width, 3 * camera.height)[0] / 255
    wanted = wanted.reshape(camera.height, 3, camera.width, 3, 3).mean((1, 3))
    return -10 * np.log10(np.mean((render(splats, camera).colours - wanted) ** 2))


def test_a_video_becomes_a_level_scene_that_shows_the_frames_it_never_saw(tmp_path):
    video = studio.save_video(tmp_path / "森 ä.mp4", studio.filmed(33, orbit_right=50))
    options = {"quality": "draft", "frames": 17, "hold_out": 8, "camera": "orbit-right"}
    report = run(SceneRequest(inputs=(str(video),), output=str(tmp_path / "out"), **options))
    splats, cameras = read_ply(tmp_path / "out/scene.ply"), read_cameras(tmp_path / "out/cameras.json")
    seen, truth = in_role(cameras, "train", "held-out"), studio.poses(33, orbit_right=50)
    assert [camera.frame for camera in seen] == list(range(0, 33, 2))
    assert [camera.frame for camera in in_role(cameras, "held-out")] == [8, 24]
    assert studio.turn_errors(seen, truth[::2]).max() < 1
    assert all(psnr(splats, camera, truth[camera.frame]) > 25 for camera in in_role(cameras, "held-out"))
    assert np.degrees(np.arcsin(seen[0].world_to_camera[2, 1])) == pytest.approx(studio.PITCH, abs=1.5)
    assert abs(np.median(splats.centres[:, 1])) < 0.1
    assert 5000 < len(splats) <= 8000
    assert report.figures["preset_rotation_error_degrees"] == pytest.approx(18.6, abs=2)
    assert not report.warnings
    assert (tmp_path / "out/preview.mp4").stat().st_size


@pytest.mark.parametrize(
    ("pictures", "cause"),
    [
        (lambda: studio.filmed(1) * 12, "still"),
        (lambda: [np.full((160, 240, 3), 200, np.uint8)] * 12, "blank"),
    ],
)
def test_footage_with_nothing_to_go_by_is_refused_by_its_cause(tmp_path, pictures, cause):
    with pytest.raises(InputError, match=cause):
        reconstructed(studio.save_video(tmp_path / "clip.mp4", pictures()))


def test_training_stops_when_it_is_cancelled(tmp_path):
    stages = []
    job = Job(lambda status: stages.append(status.stage), lambda: stages.count("Training") > 3)
    with pytest.raises(Cancelled):
        reconstructed(studio.save_video(tmp_path / "clip.mp4", studio.filmed(8, right=0.2)), job)
    assert stages.count("Training") == 4
