"""Builds the Blender extension into dist/. Needs only the standard library and pip."""

import argparse
import json
import runpy
import shutil
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VERSION = runpy.run_path(str(ROOT / "contract" / "version.py"))["VERSION"]
ADDON_FOLDERS = ("blender_addon", "presets", "contract")
BACKEND_SOURCES = (*ADDON_FOLDERS, "backend_server", "pipelines", "pyproject.toml", "README.md", "LICENSE")
ADDON_NEEDS = ("rpyc", "plumbum", "typing_extensions", "platformdirs")  # pure Python, so one zip serves every system
MANIFEST = """\
schema_version = "1.0.0"
id = "splatween"
version = "{version}"
name = "Splatween"
tagline = "Gaussian-splat scenes and morphs from pictures"
maintainer = "The Splatween project"
type = "add-on"
tags = ["3D View", "Animation", "Import-Export"]
blender_version_min = "4.5.0"
license = ["SPDX:GPL-3.0-or-later"]
wheels = {wheels}

[permissions]
files = "Read pictures, and keep the backend and its results"
network = "Download the backend and its models, and talk to it locally"
"""


def build(destination: Path) -> Path:
    with tempfile.TemporaryDirectory() as scratch:
        sources, extension = Path(scratch, "sources"), Path(scratch, "extension")
        _copy(BACKEND_SOURCES, sources)  # setuptools would leave stale files in the checkout, and pack them next time
        _copy((*ADDON_FOLDERS, "LICENSE"), extension)
        _pip("wheel", "--wheel-dir", extension / "backend", sources)
        pins = shutil.copy(ROOT / "constraints.txt", extension / "backend")
        _pip("download", "--only-binary", ":all:", "--constraint", pins, "--dest", extension / "wheels", *ADDON_NEEDS)
        wheels = sorted(f"./wheels/{wheel.name}" for wheel in (extension / "wheels").iterdir())
        (extension / "blender_manifest.toml").write_text(MANIFEST.format(version=VERSION, wheels=json.dumps(wheels)))
        (extension / "__init__.py").write_text("from .blender_addon.registration import register, unregister\n")
        destination.mkdir(parents=True, exist_ok=True)
        archive = destination / f"splatween-{VERSION}.zip"
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as packed:
            for path in sorted(extension.rglob("*")):
                packed.write(path, path.relative_to(extension))
    return archive


def _copy(names: tuple[str, ...], folder: Path) -> None:
    folder.mkdir()
    for name in names:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", ".*"))
        else:
            shutil.copy(ROOT / name, folder)


def _pip(command: str, *arguments: str | Path) -> None:
    quietly = ("--quiet", "--disable-pip-version-check")
    subprocess.run([sys.executable, "-m", "pip", command, "--no-deps", *quietly, *arguments], check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "dist", metavar="DIR")
    print(build(parser.parse_args().output))
