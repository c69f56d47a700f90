"""Builds a Python environment with uv. Only the standard library: `start.py` builds its own with this too."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...contract.errors import SplatweenError
from . import children, pip_settings, wheels
from .locations import python_in
from .torch_builds import TorchBuild, torch_builds

_PYTHONS = (3, 11), (3, 14)  # the first that the pins have wheels for, and the first that they have not
_CAUSES = {
    r"No space left|not enough space|os error (28|112)\b": "The disk is full. Free some space, and try again.",
    r"\b40[13] (Unauth|Forbid)": "The package server refused. Check the name and password in your pip or uv settings.",
    r"No solution found": "Some package has no build for this system. See the manual for the systems that it runs on.",
    r"certificate": "The server's certificate is not trusted. Name your network's own in SSL_CERT_FILE.",
    r"": "Check the connection, and try again.",
}


def fitting_python() -> str:
    """This one if it will do. Otherwise a range, for uv to find or download."""
    first, beyond = _PYTHONS
    return sys.executable if first <= sys.version_info < beyond else ">={}.{},<{}.{}".format(*first, *beyond)


@dataclass
class Builder:
    uv: Path
    folder: Path  # the environment
    store: Path  # for the wheels and any Python that are downloaded, which the next build uses again
    report: Callable[[str, float], None]  # the step, and the share that is done
    used: list[Path] = field(default_factory=list)  # the wheels in the store that went in

    def build(self, python: str, requirements: Sequence[str]) -> None:
        """Without torch or pins."""
        self._create(python, "")
        self._install(requirements, self._resolve(requirements))

    def build_backend(self, project: Path, extras: Sequence[str], pins: Path) -> TorchBuild:
        """`project` is Splatween's wheel, or its checkout, which is linked and not copied."""
        self._create(fitting_python(), pins.read_text("utf-8"))
        builds = torch_builds()
        for build in (builds := builds[-1:] if self._has_own_torch() else builds):
            named = f"splatween[{','.join([*extras, *build.extras])}] @ {project.as_uri()}"
            requirements = ["-e " * project.is_dir() + named, "pip"]  # pip adds a model's own code later
            index = [f"--torch-backend={build.index}"] * bool(build.index)
            try:
                lock = self._resolve(requirements, *index)
            except SplatweenError:
                if build is builds[-1]:
                    raise
                continue  # PyTorch's own index is out of reach
            self._install(requirements, lock, *index)
            break
        return build

    @property
    def _scratch(self) -> Path:
        return self.folder / "building"

    def _create(self, python: str, pins: str) -> None:
        self.report("Preparing Python", 0)
        self._scratch.mkdir(parents=True, exist_ok=True)
        (self._scratch / "pins.txt").write_text(pins, "utf-8")
        self._run("Python could not be set up.", "venv", "--no-project", "--allow-existing", "-p", python, self.folder)

    def _has_own_torch(self) -> bool:
        """Whether it is among the wheels that the user's settings name."""
        try:
            self._resolve(["torch"], "--no-deps", *{"--no-index"}.difference(pip_settings.for_uv()[0]))
        except SplatweenError:
            return False
        return True

    def _resolve(self, requirements: Sequence[str], *options: str) -> str:
        self.report("Choosing packages", 0.02)
        (lock := self._scratch / "pylock.toml").unlink(missing_ok=True)
        self._pip("The packages could not be found.", "compile", requirements, *options, "-o", lock.name)
        return lock.read_text("utf-8")

    def _install(self, requirements: Sequence[str], lock: str, *options: str) -> None:
        def tell(done: int, due: int) -> None:
            self.report(f"Downloading {done / 1e6:,.0f} of {due / 1e6:,.0f} MB", 0.05 + 0.8 * done / max(due, 1))

        self.used = wheels.download(wheels.remote_wheels(lock), self.store / "wheels", tell)
        self.report("Unpacking", 0.85)
        listed = [*requirements, *(f"{each.name.partition('-')[0]} @ {each.as_uri()}" for each in self.used)]
        self._pip("The packages could not be installed.", "install", listed, *options, "-r")
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _pip(self, failure: str, command: str, requirements: Sequence[str], *options: str) -> None:
        """Only wheels are taken, so that nothing needs a compiler. uv would split a whole path at its spaces."""
        (self._scratch / "wanted.txt").write_text("\n".join(requirements), "utf-8")
        shared = ["--python", python_in(self.folder), "--only-binary", ":all:", "-c", "pins.txt"]
        shared += ["--no-binary", "splatween"] * requirements[0].startswith("-e ")  # a checkout
        self._run(failure, "pip", command, *shared, *pip_settings.for_uv()[0], *options, "wanted.txt")

    def _run(self, failure: str, *arguments: str | Path) -> None:
        own = {"UV_CACHE_DIR": self._scratch / "cache", "UV_PYTHON_INSTALL_DIR": self.store / "python"}
        variables = {"UV_SYSTEM_CERTS": "1"} | pip_settings.for_uv()[1] | {k: os.fspath(v) for k, v in own.items()}
        status, output = children.run([self.uv, "--color=never", *arguments], cwd=self._scratch, env=variables)
        if status:
            raise Failure(failure, next(text for sign, text in _CAUSES.items() if re.search(sign, output)), output)


class Failure(SplatweenError):
    def __init__(self, message: str, remedy: str, details: str) -> None:
        super().__init__(message, remedy)
        self.details = details
