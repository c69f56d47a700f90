"""Builds the extension, and runs the tests of `in_blender` in each bpy module that `start.py` could install."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import build_addon
from splatween.blender_addon.backend.environment import python_in
from tests.stage_set import save_cutouts, save_stage

INSIDE = Path(__file__).with_name("in_blender")


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    return build_addon.build(tmp_path_factory.mktemp("dist"))


@pytest.mark.parametrize("version", ["4.5", "5.3"])
def test_the_extension_in_blender(version, extension, tmp_path):
    python = python_in(build_addon.ROOT / ".venvs" / f"bpy-{version}")
    if not python.exists():
        pytest.skip(f"There is no bpy {version}; `python start.py set-up` installs it where its Python exists.")
    (inputs := tmp_path / "森 ä").mkdir()
    save_stage(inputs)
    save_cutouts(inputs)
    variables = {
        "BLENDER_USER_RESOURCES": tmp_path / "blender",
        "SPLATWEEN_PYTHON": sys.executable,
        "EXTENSION": extension,
        "INPUTS": inputs,
    }
    command = [python, "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", "--confcutdir", INSIDE, INSIDE]
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    assert subprocess.run([*command, "--basetemp", tmp_path / "scratch"], env=environment).returncode == 0
