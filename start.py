"""Sets Splatween up in this checkout, with nothing but Python 3.11 or later.

python start.py          makes a scene and a morph from the example pictures, in out/
python start.py test     runs the tests; further arguments go to pytest
python start.py set-up   only installs what the tests need
"""

import hashlib
import os
import runpy
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PINS = ROOT / "constraints.txt"
BLENDERS = {"4.5": "3.11", "5.3": "3.13"}  # each bpy module, and the only Python that it runs on
_environment = runpy.run_path(str(ROOT / "blender_addon" / "backend" / "environment.py"))


def set_up(folder: Path, packages: list[str], pins: Path | None, python: str = sys.executable) -> str:
    """Returns the environment's interpreter. It is built again only when what it should hold has changed."""
    wanted = (ROOT / "pyproject.toml").read_bytes() + PINS.read_bytes() + repr(packages).encode()
    stamp = folder / f"holds-{hashlib.sha256(wanted).hexdigest()[:16]}"
    if not stamp.exists():
        for title, command in _environment["build_steps"](folder, ["--quiet", *packages], pins, python).items():
            print(f"{title} in {folder.relative_to(ROOT)}", flush=True)
            run(*command)
        stamp.touch()
    return str(_environment["python_in"](folder))


def set_up_tests() -> str:
    with ThreadPoolExecutor(1) as pool:
        backend = pool.submit(set_up, ROOT / ".venv", ["--editable", f"{ROOT}[dev]"], PINS)
        for blender, version in BLENDERS.items():
            if python := find_python(version):
                set_up(ROOT / ".venvs" / f"bpy-{blender}", [f"bpy=={blender}.*", "pytest"], None, python)
            else:
                print(f"There is no Python {version}, so the tests in Blender {blender} will be skipped.")
        return backend.result()


def find_python(version: str) -> str | None:
    by_pyenv = sorted(
        Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv")).glob(f"versions/{version}.*/bin/python")
    )
    launchers = [[sys.executable], [f"python{version}"], ["py", f"-{version}"], *([str(each)] for each in by_pyenv)]
    question = "import sys; print('%d.%d' % sys.version_info[:2], sys.executable)"
    for launcher in launchers:
        if shutil.which(launcher[0]):
            answer = subprocess.run([*launcher, "-c", question], capture_output=True, text=True).stdout.strip()
            if answer.startswith(f"{version} "):
                return answer.partition(" ")[2]
    return None


def run(*command: str) -> None:
    if status := subprocess.run(command, cwd=ROOT).returncode:
        raise SystemExit(status)


def main(command: str = "examples", *arguments: str) -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        raise SystemExit("Splatween needs Python 3.11 or later.")
    if command == "test":
        run(set_up_tests(), "-m", "pytest", "--numprocesses", "2", "--dist", "loadfile", *arguments)
    elif command == "set-up":
        set_up_tests()
    elif command == "examples":
        splatween = set_up(ROOT / ".venv", ["--editable", str(ROOT)], PINS), "-m", "splatween.backend_server"
        run(*splatween, "models", "--download")
        run(*splatween, "scene", "examples/village.jpg", "--camera", "orbit-left", "-o", "out/scene")
        run(*splatween, "morph", "examples/dragon-a.png", "examples/dragon-b.png", "-o", "out/morph")
        print("Watch preview.mp4 in each folder.")
    else:
        raise SystemExit(__doc__)


if __name__ == "__main__":
    main(*sys.argv[1:])
