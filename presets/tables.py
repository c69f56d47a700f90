"""Reads a TOML file of named tables into dataclasses."""

import inspect
import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from ..contract.errors import InputError
from ..contract.options import suggestion

Preset = TypeVar("Preset")
BUILT_IN = Path(__file__).parent


def read_tables(path: Path, kind: Callable[..., Preset]) -> dict[str, Preset]:
    known = [name for name in inspect.signature(kind).parameters if name != "name"]
    try:
        content = path.read_bytes()
        tables = tomllib.loads(content.decode(json.detect_encoding(content)))  # Notepad's marks and UTF-16 too
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise ValueError(f"{name} stands under no [heading]")
            if unknown := [key for key in table if key not in known]:
                raise InputError(f"In {path}, [{name}] has no setting {unknown[0]!r}.", suggestion(unknown[0], known))
        return {name: kind(name=name, **table) for name, table in tables.items()}
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"The presets in {path} cannot be read: {error}.", "Correct or remove the file.") from error
