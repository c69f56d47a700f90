"""Any result folder."""

import json
from pathlib import Path
from typing import Any

import bpy

from ...contract.results import Report
from .morphs import import_morph
from .scenes import import_scene


def import_result(folder: Path, report: Report, name: str, onto: Any) -> tuple[Any, list[str]]:
    """The object, and the settings that were changed for it. A new one is made active; `onto` is an earlier one."""
    context = bpy.context
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    objects, job = context.view_layer.objects, report.request["job"]
    selected, active = list(objects.selected), objects.active
    if job == "morph":
        made, changes = import_morph(folder, name, report.request, onto)
    else:
        made, changes = import_scene(folder, name, report.figures, onto)
    made["splatween_report"] = json.dumps(json.loads(report.to_text()))  # its settings, and its models' licences
    context.view_layer.update()
    if not onto:
        selected, active = [made] * (job == "morph"), made  # an outline around a million points hides them
    for each in {*objects.selected, *selected}.intersection(objects):
        each.select_set(each in selected)
    objects.active = active if active and active.name in objects else made
    return made, changes
