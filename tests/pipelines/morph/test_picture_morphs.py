import av
import numpy as np
import pytest
import trimesh

from splatween.backend_server.cli import main
from tests.pipelines.morph.puppets import ARM, SHOULDER, drawing, hand, morphed, read_result, saved


@pytest.fixture(scope="module")
def wave(tmp_path_factory):
    return morphed(saved(tmp_path_factory.mktemp("wave"), drawing(-35), drawing(40)))


def test_it_starts_and_ends_on_the_pictures(wave):
    assert wave.iou(0, drawing(-35)) > 0.98
    assert wave.iou(1, drawing(40)) > 0.97
    assert wave.job.warnings == []


def test_the_hand_swings_on_an_arc_to_its_place(wave):
    assert np.linalg.norm(wave.followed(hand(-35), 1) - hand(40)) < 4
    assert np.linalg.norm(wave.followed(hand(-35), 0.5) - SHOULDER) == pytest.approx(ARM, rel=0.08)


def test_the_body_is_closed_and_has_depth(wave):
    for seconds in (0, 1):
        body = trimesh.Trimesh(wave.at(seconds), wave.faces)
        assert body.is_watertight
        assert body.volume > 0
        assert np.ptp(body.vertices[:, 2]) > 0.3


def test_at_most_two_shape_keys_are_active(wave):
    assert (wave.keyframes[1] != 0).sum(1).max() == 1
    assert 2 <= wave.job.figures["shape_keys"] <= 12


def test_the_command_writes_a_whole_result(tmp_path):
    keys = saved(tmp_path, drawing(0), drawing(20))
    assert main(["morph", *map(str, keys), "-o", str(tmp_path / "out"), "--quality", "draft", "--frames", "6"]) == 0
    result = read_result(tmp_path / "out" / "morph.glb")
    assert [node["name"] for node in result.tree["nodes"]] == ["Morph", "Morph Camera"]
    assert result.keyframes[0][-1] == 0.25
    with av.open(tmp_path / "out" / "preview.mp4") as video:
        assert len(list(video.decode())) == 7
