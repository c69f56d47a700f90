"""Any result folder."""

import json
from pathlib import Path

import bpy

from ...contract.results import VIDEO, Report
from .morphs import import_morph
from .scenes import import_scene


def title_of(inputs: list[str] | tuple[str, ...], job: str) -> str:
    stems = [Path(each).stem for each in inputs]
    return f"{stems[0]} to {stems[-1]}" if job == "morph" else stems[0]


def import_result(folder: Path) -> tuple[list[str], list[str]]:
    """Into the current scene, selected. Returns its warnings, and the settings that were changed for it."""
    report, context = Report.read(folder), bpy.context
    limits = [f"Commercial use is limited. {each}" for each in report.limits]
    if report.request.get("video_only"):
        return [*report.warnings, *limits], [f"The video is {folder / VIDEO}"]
    if context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    job, name = report.request["job"], title_of(report.request["inputs"], report.request["job"])
    if job == "morph":
        made, changes = import_morph(folder, name, report.request, context.scene)
    else:
        made, changes = import_scene(folder, name, context.scene)
    made["splatween_report"] = json.dumps(json.loads(report.to_text()))  # its settings, and its models' licences
    context.view_layer.update()
    for each in list(context.view_layer.objects.selected):
        each.select_set(False)
    made.select_set(job == "morph")  # an outline around a million points hides them
    context.view_layer.objects.active = made
    context.scene.frame_set(context.scene.frame_current)
    return [*report.warnings, *limits], changes
