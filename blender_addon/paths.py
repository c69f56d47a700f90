"""Paths as Blender stores them."""

from pathlib import Path
from typing import Any

import bpy


def whole_path(path: str, library: Any = None) -> Path:
    """Also of Blender's `//` paths."""
    return Path(bpy.path.abspath(path, library=library)).absolute()
