"""The real installer and the real uv, with a tiny backend and an index of their own."""

import os
import subprocess
import zipfile
from pathlib import Path

import psutil
import pytest
import uv

from splatween.blender_addon.backend import wheels
from splatween.blender_addon.backend.diagnostics import diagnostics
from splatween.blender_addon.backend.installer import installed, run_installer
from splatween.blender_addon.backend.torch_builds import builds_for
from splatween.contract.errors import Cancelled, SplatweenError
from tests.backend_server.waiting import eventually, has_ended
from tests.blender_addon.mock_index import MockIndex, wheel

BACKEND = """
import os, sys, time
if sys.argv[1] == "doctor":
    print("[1/2] Trying a picture\\nNote: no card")
    time.sleep(600 * (os.environ.get("DOCTOR") == "hangs"))
    sys.exit("splatween: The kernels are faulty." if os.environ.get("DOCTOR") == "fails" else 0)
"""


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("my 森 bundle")
    with zipfile.ZipFile(folder / "uv-1.whl", "w") as archive:
        archive.write(program := Path(uv.find_uv_bin()), f"uv-1.data/scripts/{program.name}")
    for name, data in (
        wheel("splatween", {"splatween/backend_server.py": BACKEND}, "heavy", "torch"),
        wheel("torch", {}),
    ):
        (folder / name).write_bytes(data)
    (folder / "constraints.txt").write_text("heavy==1")
    (folder / "edition.txt").write_text("1")
    return folder


@pytest.fixture
def index(bundle, tmp_path, monkeypatch):
    """On a computer with no git or compiler, and with a faulty package on PYTHONPATH."""
    index = MockIndex()
    (tmp_path / "json.py").write_text("raise RuntimeError")
    for name in [each for each in os.environ if each.upper().startswith(("PIP_", "UV_")) or "PROXY" in each.upper()]:
        monkeypatch.delenv(name)
    variables = {"PIP_CONFIG_FILE": os.devnull, "PIP_INDEX_URL": index.url, "PIP_FIND_LINKS": bundle.as_uri()}
    variables |= {"UV_NO_CONFIG": 1, "PATH": tmp_path, "PYTHONPATH": tmp_path, "SPLATWEEN_HOME": tmp_path / "my 森"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    yield index
    index.close()


def ending(call):
    eventually(lambda: call.status.ended)
    return call.status.error


def works(found):
    return found.usable and not subprocess.run([found.python, "-I", "-m", "splatween.backend_server", "x"]).returncode


def test_install_update_and_remove(bundle, index, tmp_path):
    index.faults = ["cut", "cut"]
    assert ending(run_installer("install", bundle)) is None
    assert works(first := installed(bundle)) and first.notes == ["no card"]
    assert index.starts == [0, 2**19, 2**20]

    (bundle / "edition.txt").write_text("2")
    assert installed(bundle).outdated
    assert ending(run_installer("install", bundle)) is None
    assert works(installed(bundle)) and not first.python.exists() and len(index.starts) == 3

    (results := tmp_path / "my 森" / "results").mkdir()
    assert ending(run_installer("remove", bundle)) is None
    assert installed(bundle) is None and results.exists() and not list(tmp_path.rglob("*.whl"))


def test_each_failure_gives_its_remedy_and_leaves_the_old_backend(bundle, index, tmp_path, monkeypatch):
    assert ending(run_installer("install", bundle)) is None
    old, heavy = installed(bundle), next(tmp_path.rglob("heavy-*.whl"))

    def failure():
        heavy.unlink(missing_ok=True)
        error = ending(run_installer("install", bundle))
        assert installed(bundle) == old and works(old) and len(list(old.python.parents[2].glob("*/"))) == 1
        return str(error)

    index.faults = ["401"] * 9
    assert "name and password" in failure()
    index.faults = ["damaged"] * 9
    assert "arrived damaged" in failure()
    index.faults, index.stated_size = [], 10**15
    assert "too full" in failure()
    index.stated_size = 0
    monkeypatch.setenv("DOCTOR", "fails")
    assert "kernels are faulty" in failure()
    assert "kernels are faulty" in diagnostics()


def test_a_stalled_install_is_cancelled_and_resumed(bundle, index):
    index.faults = ["stall"]
    call = run_installer("install", bundle)
    eventually(lambda: call.status.stage == "Downloading 1 of 2 MB")
    assert "Another Blender" in str(ending(run_installer("install", bundle)))
    call.cancel()
    assert isinstance(ending(call), Cancelled) and installed(bundle) is None
    assert ending(run_installer("install", bundle)) is None
    assert index.starts == [0, 2**19]


def test_the_installer_and_its_children_end_with_blender(bundle, index, monkeypatch):
    monkeypatch.setenv("DOCTOR", "hangs")
    call = run_installer("install", bundle)
    eventually(lambda: call.status.stage == "Trying a picture")
    family = [installer := psutil.Process(call._process.pid), *installer.children(recursive=True)]
    call._process.stdin.close()
    eventually(lambda: all(map(has_ended, family)))
    assert len(family) > 1 and installed(bundle) is None


def test_a_download_that_stays_silent_is_given_up(index, tmp_path, monkeypatch):
    monkeypatch.setattr(wheels, "PATIENCE", 0.2)
    index.faults, (name, data) = ["stall"] + ["silence"] * 3, index.wheels["heavy"]
    with pytest.raises(SplatweenError, match="stalled"):
        wheels.download([wheels.Wheel(f"{index.url}/{name}", len(data), "")], tmp_path, lambda *_: None)


@pytest.mark.parametrize(
    ("system", "cards", "build", "extras"),
    [
        ("win32", "8.9, 581.15", "cu130", ("cuda",)),
        ("linux", "6.1, 580.65.06\n8.6, 580.65.06", "cu130", ("cuda",)),
        ("win32", "6.1, 581.15", "cu126", ()),  # CUDA 13 has no kernels for this card
        ("linux", "8.6, 550.54", "cu126", ()),
        ("linux", "3.5, 470.57", "cpu", ()),
        ("linux", "NVIDIA-SMI has failed", "cpu", ()),
        ("darwin", "", "", ()),
    ],
)
def test_the_torch_build_suits_the_card(system, cards, build, extras):
    best = builds_for(system, cards)[0]
    assert (best.index, best.extras) == (build, extras)
