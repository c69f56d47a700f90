"""Reads a TOML file of named tables into dataclasses."""

import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..contract.errors import InputError

Preset = TypeVar("Preset")
BUILT_IN = Path(__file__).parent


def read_tables(path: Path, kind: Callable[..., Preset]) -> dict[str, Preset]:
    try:
        tables = tomllib.loads(path.read_text("utf-8-sig"))
        return {name: kind(name=name, **table) for name, table in tables.items()}
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"The presets in {path} cannot be read: {error}.", "Correct or remove the file.") from error
