"""Which Python runs the backend."""

import os
from pathlib import Path

import bpy

from ...contract.errors import SplatweenError
from ..backend.installer import installed_python
from ..sources import whole_path

ADDON = (__package__ or "").removesuffix(".blender_addon.ui")


def backend_python() -> Path | None:
    addon = bpy.context.preferences.addons.get(ADDON)
    chosen = (addon and addon.preferences.python) or os.environ.get("SPLATWEEN_PYTHON")
    return whole_path(chosen) if chosen else installed_python()


def check_online() -> None:
    if not bpy.app.online_access:
        raise SplatweenError("Online Access is off.", "Allow it under Preferences > System > Network.")


def required_python() -> Path:
    if python := backend_python():
        return python
    raise SplatweenError("The backend is not installed.", "Press Install Backend in the Splatween panel.")
