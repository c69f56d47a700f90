"""The preferences, and the button that installs the backend."""

from typing import Any

import bpy
from bpy import props

from ..backend.installer import installed
from ..interpreter import ADDON, backend_python, check_online
from ..session import session
from .models import draw_catalogue
from .reporting import reporting
from .widgets import paragraph, progress_bar


def draw_installation(layout: Any, context: Any) -> None:
    status = session.installation and session.installation.status
    if status and not status.ended:
        progress_bar(layout, status).operator(CancelInstall.bl_idname, text="", icon="X")
        return
    if status and status.error:
        paragraph(layout, context, str(status.error), "ERROR")
    if not bpy.app.online_access:
        paragraph(layout, context, "Installing needs Online Access, which is off.", "INTERNET_OFFLINE")
        layout.prop(context.preferences.system, "use_online_access", text="Allow Online Access")
    text = "Install Backend Again" if installed() else "Install Backend"
    layout.operator(InstallBackend.bl_idname, text=text, icon="IMPORT")


class InstallBackend(bpy.types.Operator):
    """Download the libraries and models that Splatween works with, into a folder of its own"""

    bl_idname, bl_label = "splatween.install_backend", "Install Backend"

    @reporting
    def execute(self, _: Any) -> None:
        check_online()
        if not session.installing:
            session.install("install")


class CancelInstall(bpy.types.Operator):
    """Stop installing. What was downloaded is kept for next time"""

    bl_idname, bl_label, bl_options = "splatween.cancel_install", "Cancel", {"INTERNAL"}

    @reporting
    def execute(self, _: Any) -> None:
        if session.installation:
            session.installation.cancel()


class Preferences(bpy.types.AddonPreferences):
    bl_idname = ADDON
    __annotations__ = {
        "python": props.StringProperty(
            name="Backend Python",
            description="An interpreter that already has Splatween. Leave it empty to use the installed backend",
            subtype="FILE_PATH",
        )
    }

    def draw(self, context: Any) -> None:
        python = backend_python()
        self.layout.label(text=f"Backend: {python or 'not installed'}", icon="CHECKMARK" if python else "INFO")
        draw_installation(self.layout, context)
        self.layout.prop(self, "python")
        if python:
            self.layout.label(text="Models")
            draw_catalogue(self.layout.box(), context)


CLASSES = (InstallBackend, CancelInstall, Preferences)
