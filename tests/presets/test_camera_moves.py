import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from splatween.contract.errors import InputError
from splatween.contract.scene_request import EASINGS
from splatween.presets.camera_moves import MOTIONS, CameraMove, built_in_moves, camera_moves, find_move, save_move

X, Y, Z = np.eye(3)


@pytest.mark.parametrize(
    ("forth", "back", "column", "direction"),
    [
        ("orbit-right", "orbit-left", 3, X),
        ("orbit-up", "orbit-down", 3, -Y),
        ("truck-right", "truck-left", 3, X),
        ("pedestal-up", "pedestal-down", 3, -Y),
        ("dolly-in", "dolly-out", 3, Z),
        ("pan-right", "pan-left", 2, X),
        ("tilt-up", "tilt-down", 2, -Y),
        ("roll-right", "roll-left", 0, Y),
    ],
)
def test_each_move_goes_the_way_of_its_name(forth, back, column, direction):
    ends = [find_move(name).poses(2)[1][:3, column] @ direction for name in (forth, back)]
    assert ends[0] > 0.1
    assert ends[1] == pytest.approx(-ends[0])


def test_there_are_twelve_basic_moves_five_orbits_and_still():
    assert len(built_in_moves()) == 18
    np.testing.assert_allclose(find_move("orbit-360").poses(9)[-1], np.eye(4), atol=1e-9)
    np.testing.assert_array_equal(find_move("still").poses(3)[-1], np.eye(4))


@given(pitch=st.floats(-50, 50), name=st.sampled_from(["orbit-left", "orbit-right", "orbit-up"]))
def test_an_orbit_keeps_its_subject_centred_and_its_horizon_level(pitch, name):
    start = np.eye(4)
    start[:3, :3] = Rotation.from_euler("x", pitch, degrees=True).as_matrix()
    end = find_move(name).poses(5, start, subject_depth=4)[-1]
    np.testing.assert_allclose(end @ (0, 0, 4, 1), start @ (0, 0, 4, 1), atol=1e-9)
    assert end[1, 0] == pytest.approx(0, abs=1e-9)
    assert np.linalg.norm(end[:3, 3]) == pytest.approx(4 * 0.26, rel=0.03)


@given(motions=st.fixed_dictionaries(dict.fromkeys(MOTIONS, st.floats(-30, 30))), easing=st.sampled_from(EASINGS))
def test_poses_are_rigid_and_start_at_the_picture(motions, easing):
    poses = CameraMove("any", easing=easing, **motions).poses(4)
    np.testing.assert_allclose(poses[0], np.eye(4), atol=1e-9)
    np.testing.assert_allclose(poses[:, :3, :3] @ poses[:, :3, :3].swapaxes(1, 2), [np.eye(3)] * 4, atol=1e-9)


@pytest.mark.parametrize(("easing", "share"), [("linear", 0.25), ("smooth", 0.15625), ("ease-in", 0.0625)])
def test_easing_times_the_move(easing, share):
    assert CameraMove("any", right=1, easing=easing).poses(5)[1, 0, 3] == pytest.approx(share)


def test_two_moves_add_up_and_scale_together():
    move = find_move("orbit-left + dolly-in").scaled(2)
    assert (move.orbit_right, move.forward) == (-30, 0.5)


def test_a_mistyped_move_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'dolly-in'"):
        find_move("orbit-left+doly-in")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_users_add_their_own(home, encoding):
    (home / "presets").mkdir()
    (home / "presets" / "mine.toml").write_text("[crane]\r\nup = 0.3\r\ntilt_up = -10\r\n", encoding, newline="")
    assert find_move("crane").up == 0.3


@pytest.mark.parametrize("text", ["[a]\nupp = 1", "[a]\nup = 'far'", "up = 1", "[a", "[a]\npath = [[1, 2]]"])
def test_a_faulty_preset_names_its_file(home, text):
    (home / "presets").mkdir()
    (home / "presets" / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=r"mine\.toml"):
        camera_moves()


@pytest.mark.parametrize("name", ["swoop", '../"森" \\ [x]', "🎥 shot"])
def test_a_saved_path_comes_back_under_its_name(home, name):
    move = CameraMove(name, path=((0,) * 6, (0.1, 0, 0.2, 0, 5, 0)), seconds=2.5, easing="linear")
    assert save_move(move).parent == home / "presets"
    np.testing.assert_allclose(find_move(name).poses(4), move.poses(4))
    with pytest.raises(InputError, match="already"):
        save_move(move)
