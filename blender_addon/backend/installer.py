"""Installs the bundled backend into an environment of its own, which is used only once it has passed its check."""

import shutil
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from ...contract.errors import Cancelled, SplatweenError
from ...contract.progress import Status
from ...contract.version import VERSION
from ...presets import folders
from . import processes
from .environment import build_steps, python_in

_BUNDLE = Path(__file__).parents[2] / "backend"  # the backend's wheel and pins, in the extension
_CHECKED = "checked.txt"


def installed_python() -> Path | None:
    """The newest whole environment of this version. Its interpreter goes when the Blender that made it is removed."""
    checked = sorted(folders.environments().glob(f"{VERSION}-*/{_CHECKED}"), reverse=True)
    return next((python_in(each.parent) for each in checked if python_in(each.parent).exists()), None)


class Installation:
    """Runs on a thread. `status` can be read at any time."""

    def __init__(self, bundle: Path = _BUNDLE) -> None:
        self.status = Status("running", "Starting")
        self._cancelled = threading.Event()
        self._process: Any = None
        threading.Thread(target=self._install, args=(bundle,), daemon=True).start()

    def cancel(self) -> None:
        self._cancelled.set()
        if self._process:
            self._process.kill()

    def _install(self, bundle: Path) -> None:
        environment = folders.environments() / f"{VERSION}-{time.time():.0f}-{uuid.uuid4().hex[:4]}"
        steps = build_steps(environment, [str(wheel) for wheel in bundle.glob("*.whl")], bundle / "constraints.txt")
        splatween = [str(python_in(environment)), *processes.SPLATWEEN]
        steps |= {"Downloading models": [*splatween, "models", "--download"], "Checking": [*splatween, "doctor"]}
        try:
            for index, (title, command) in enumerate(steps.items()):
                self.status = Status("running", title, 0, index / len(steps))
                self._run(title, command)
            (environment / _CHECKED).write_text(VERSION)
            self.status = Status("done", fraction=1)
        except (SplatweenError, OSError) as error:
            shutil.rmtree(environment, ignore_errors=True)
            known = error if isinstance(error, SplatweenError) else SplatweenError(f"{error}.", "Check the disk.")
            self.status = Status("failed", error=known)

    def _run(self, title: str, command: list[str]) -> None:
        self._process = processes.start(command, "install", online=True)
        if self._cancelled.is_set():
            self._process.kill()
        failed = self._process.wait()
        if self._cancelled.is_set():
            raise Cancelled
        if failed:
            remedy = "Check the connection and the free disk space, and try again."
            if "venv" in command:
                remedy = "A Linux distribution's Blender needs the python3-venv package. Or use blender.org's."
            raise SplatweenError(f"{title} failed.", f"{remedy} See {processes.log_file('install')}")
