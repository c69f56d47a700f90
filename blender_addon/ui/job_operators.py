"""Starting, cancelling and importing jobs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
from bpy import props

from ...contract.morph_request import MorphRequest
from ...contract.results import REPORT
from ...contract.scene_request import SceneRequest
from ...presets import folders
from ...presets.camera_moves import save_move
from ..camera_paths import move_of
from ..importing.results import import_result, title_of
from ..paths import whole_path
from ..session import Task, session
from .properties import refresh_moves, with_options
from .reporting import reporting
from .requests import build_request, new_output


def _tell(operator: Any, warnings: list[str], changes: list[str]) -> None:
    for kind, lines in (("INFO", changes), ("WARNING", warnings)):
        for line in lines:
            operator.report({kind}, line)


def submit(request: Any) -> Task:
    def finish(task: Task) -> None:
        task.warnings, task.changes = import_result(Path(request.output))

    return session.submit(request, title_of(request.inputs, request.job), finish)


class _Generate:
    """From the panel it returns at once. From a script it returns when the result is in the scene."""

    job = ""
    bl_options = {"UNDO"}
    __annotations__ = {
        "files": props.CollectionProperty(type=bpy.types.OperatorFileListElement, options={"HIDDEN", "SKIP_SAVE"}),
        "directory": props.StringProperty(options={"HIDDEN", "SKIP_SAVE"}),
    }

    def _submit(self, context: Any) -> Task:
        return submit(build_request(self.job, context.scene, self))

    def invoke(self, context: Any, _: Any) -> set[str]:
        return reporting(lambda operator, context: operator._submit(context))(self, context)

    @reporting
    def execute(self, context: Any) -> None:
        task = self._submit(context)
        session.wait_for(task)
        _tell(self, task.warnings, task.changes)


@with_options(SceneRequest)
class GenerateScene(_Generate, bpy.types.Operator):
    """Make a Gaussian-splat scene, with its camera"""

    bl_idname, bl_label, job = "splatween.generate_scene", "Generate Scene", "scene"


@with_options(MorphRequest)
class GenerateMorph(_Generate, bpy.types.Operator):
    """Make a mesh that morphs through the keys, starting at the current frame"""

    bl_idname, bl_label, job = "splatween.generate_morph", "Generate Morph", "morph"


class _OnTask:
    __annotations__ = {"output": props.StringProperty(options={"HIDDEN"})}
    bl_options = {"INTERNAL"}

    def tasks(self: Any) -> list[Task]:
        return [task for task in session.tasks if task.job.request.output == self.output]


class CloseTask(_OnTask, bpy.types.Operator):
    """Cancel this job, or put its message away"""

    bl_idname, bl_label = "splatween.close_task", "Cancel"

    @reporting
    def execute(self, _: Any) -> None:
        for task in self.tasks():
            task.job.cancel()
            session.tasks.remove(task)


class ImportTask(_OnTask, bpy.types.Operator):
    """Bring this finished result into the current scene"""

    bl_idname, bl_label, bl_options = "splatween.import_task", "Import", {"INTERNAL", "UNDO"}

    @reporting
    def execute(self, _: Any) -> None:
        for task in self.tasks():
            task.bring_in()


class ReconstructVideo(_OnTask, bpy.types.Operator):
    """Make the scene from this video, which is not filmed again"""

    bl_idname, bl_label = "splatween.reconstruct_video", "Reconstruct"

    @reporting
    def execute(self, _: Any) -> None:
        for task in self.tasks():
            submit(replace(task.job.request, video_only=False, output=str(new_output("scene"))))


class FilmAgain(_OnTask, bpy.types.Operator):
    """Film it with the next seed. This video stays in its result folder"""

    bl_idname, bl_label = "splatween.film_again", "Another Seed"

    @reporting
    def execute(self, context: Any) -> None:
        for request in (task.job.request for task in self.tasks()):
            seed = context.scene.splatween.scene.seed = (request.seed + 1) % 2**31
            submit(replace(request, seed=seed, output=str(new_output("scene"))))


class ImportResult(bpy.types.Operator):
    """Bring in a result folder, from an earlier job or from the command line"""

    bl_idname, bl_label, bl_options = "splatween.import_result", "Import Result", {"UNDO"}
    __annotations__ = {"directory": props.StringProperty(subtype="DIR_PATH")}

    def invoke(self, context: Any, _: Any) -> set[str]:
        self.directory = self.directory or str(folders.results())
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    @reporting
    def execute(self, _: Any) -> None:
        folder: Path = whole_path(self.directory)
        _tell(self, *import_result(folder.parent if folder.name == REPORT else folder))


class SaveMove(bpy.types.Operator):
    """Keep the scene camera's animation as a camera move"""

    bl_idname, bl_label = "splatween.save_move", "Save Camera Move"
    __annotations__ = {"name": props.StringProperty(name="Name", default="my-move")}

    def invoke(self, context: Any, _: Any) -> set[str]:
        return context.window_manager.invoke_props_dialog(self)

    @reporting
    def execute(self, context: Any) -> None:
        path = save_move(move_of(context.scene, self.name))
        refresh_moves()
        context.scene.splatween.scene.camera = self.name
        self.report({"INFO"}, f"Saved as {path}")


CLASSES = (GenerateScene, GenerateMorph, CloseTask, ImportTask, ReconstructVideo, FilmAgain, ImportResult, SaveMove)
