"""What Blender calls when the add-on is enabled and disabled. Enabling starts nothing."""

from typing import Any

import bpy

from .session import session
from .ui import exports, job_operators, models, panels, preferences, properties, source_operators
from .ui.thumbnails import forget_thumbnails

_MODULES = (properties, models, preferences, source_operators, job_operators, panels, exports)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [cls for module in _MODULES for cls in module.CLASSES]
)


@bpy.app.handlers.persistent
def _on_file_closing(*_: Any) -> None:
    session.file_closed()
    properties.refresh_moves()


def register() -> None:
    properties.refresh_moves()
    _register_classes()
    bpy.types.Scene.splatween = bpy.props.PointerProperty(type=properties.Settings)
    exports.register()
    bpy.app.handlers.load_pre.append(_on_file_closing)


def unregister() -> None:
    session.close()
    forget_thumbnails()
    bpy.app.handlers.load_pre.remove(_on_file_closing)
    exports.unregister()
    del bpy.types.Scene.splatween
    _unregister_classes()
