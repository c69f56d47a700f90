"""Puts a result in its folder, whole or not at all, and touches no other file there."""

import os
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import InputError
from .request import Request
from .results import REPORT, RESULT_FILES, Report

_PARTIAL = ".splatween-partial-"
_ABANDONED = 24 * 3600  # seconds
_CLUTTER = (_PARTIAL, ".DS_Store", "Thumbs.db", "desktop.ini")  # a folder with only these looks empty to its owner


def check_output(request: Request) -> None:
    folder = Path(request.output)
    _check_writable(folder)
    if folder.exists() and any(not each.name.startswith(_CLUTTER) for each in folder.iterdir()):
        try:
            Report.read(folder)
        except InputError as error:
            raise InputError(
                f"{folder} holds other files, and no result that can be replaced.", "Choose a new or empty folder."
            ) from error
    replaced = {(folder / name).resolve() for name in RESULT_FILES}
    for path in request.named_paths():
        if path.resolve() in replaced:
            raise InputError(f"The result would replace its own input, {path}.", "Choose another output folder.")


@contextmanager
def publishing(folder: Path, replacing: tuple[str, ...] = RESULT_FILES) -> Iterator[Path]:
    """A place to write to. When all went well its files move to `folder`, and the rest of `replacing` is removed."""
    partial = nearest_existing(folder) / f"{_PARTIAL}{uuid.uuid4().hex[:8]}"
    partial.mkdir()
    _sweep(partial.parent)
    try:
        yield partial
        if not folder.exists():
            folder.parent.mkdir(parents=True, exist_ok=True)
            partial.rename(folder)
            return
        written = sorted(partial.iterdir(), key=lambda path: path.name == REPORT)
        for path in written:
            path.replace(folder / path.name)
        for name in set(replacing) - {path.name for path in written}:
            (folder / name).unlink(missing_ok=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


@contextmanager
def delivering(folder: Path, names: Sequence[str], overwrite: bool, source: Path | None = None) -> Iterator[Path]:
    """`publishing`, for files of known names in a folder that may hold anything."""

    def check() -> None:
        _check_writable(folder)
        for path in (folder / name for name in names):
            if source and path.exists() and source.resolve() in (path.resolve(), path.resolve().parent):
                raise InputError(f"The export would replace its own input, {path}.", "Choose another folder or name.")
            if path.is_dir() or (os.path.lexists(path) and not overwrite):
                raise InputError(
                    f"{path} is already there.", "Choose another folder or name, or Overwrite (--overwrite)."
                )

    check()
    with publishing(folder, replacing=tuple(names) * overwrite) as partial:
        yield partial
        check()


def _sweep(folder: Path) -> None:
    """Removes what killed jobs left."""
    for each in folder.glob(f"{_PARTIAL}*"):
        with suppress(OSError):
            if time.time() - each.stat().st_mtime > _ABANDONED:
                shutil.rmtree(each)


def _check_writable(folder: Path) -> None:
    existing = nearest_existing(folder)
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        raise InputError(f"{existing} is not a folder that can be written to.", "Choose another output folder.")


def nearest_existing(folder: Path) -> Path:
    return next(each for each in (folder, *folder.parents) if each.exists())
