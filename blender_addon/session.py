"""The add-on's running state: its backend, its jobs, and the timer that brings their results in."""

import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import bpy

from ..contract.errors import Cancelled, SplatweenError
from ..contract.request import Request
from .backend.catalogue import CatalogueCall
from .backend.installer import Installation
from .backend.link import Link
from .backend.remote_job import RemoteJob
from .importing.results import import_result, title_of

_TICK_SECONDS = 0.1


@dataclass(eq=False)
class Task:
    """A job, as the panel shows it."""

    job: RemoteJob
    scene: int | None  # the session id of the scene that asked for it; None once its file is closed
    imported: bool = False
    error: SplatweenError | None = None
    warnings: list[str] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        return title_of(self.job.request.inputs, self.job.request.job)

    @property
    def settled(self) -> bool:
        return self.imported or self.error is not None

    @property
    def awaits_approval(self) -> bool:
        return self.imported and getattr(self.job.request, "video_only", False)

    def bring_in(self) -> None:
        try:
            self.warnings, self.changes = import_result(Path(self.job.request.output))
            self.imported = True
        except SplatweenError as error:
            self.error = error
        except Exception as error:  # a timer that raises is never called again
            remedy = f"Try Import Result on {self.job.request.output}"
            self.error = SplatweenError(f"The result could not be imported ({error}).", remedy)


class Session:
    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.installation: Installation | None = None
        self.catalogue: CatalogueCall | None = None  # the latest
        self._link: Link | None = None

    def submit(self, request: Request, python: Path) -> Task:
        self.tasks = [task for task in self.tasks if not task.settled]
        link, online = self._link, bpy.app.online_access
        if not (link and link.usable and (link.python, link.online) == (python, online)):
            if link and not self.tasks:
                link.close()
            link = self._link = Link(python, online)
        self.tasks.append(Task(RemoteJob(request, link), bpy.context.scene.session_uid))
        _start_ticking()
        return self.tasks[-1]

    def install(self) -> None:
        self.installation = Installation()
        _start_ticking()

    @property
    def installing(self) -> bool:
        return self.installation is not None and not self.installation.status.ended

    def ask_catalogue(self, python: Path, *arguments: str) -> None:
        if self.fetching:
            raise SplatweenError("Another download is running.", "Wait for it, or cancel it.")
        states = self.catalogue.states if self.catalogue else {}
        self.catalogue = CatalogueCall(python, arguments, bpy.app.online_access, states)
        _start_ticking()

    @property
    def fetching(self) -> bool:
        return self.catalogue is not None and not self.catalogue.status.ended

    def wait_for(self, task: Task) -> None:
        """Blocks until the result is in the scene."""
        try:
            while not (task.job.status.has_result or task.job.status.ended):
                time.sleep(0.02)
        except KeyboardInterrupt:
            task.job.cancel()
            raise
        task.error = task.job.status.error
        if not task.error:
            task.bring_in()

    def tick(self) -> bool:
        """Notes failures and imports finished results. Returns whether there is more to wait for."""
        for task in [each for each in self.tasks if not each.settled]:
            task.error = task.job.status.error
            if isinstance(task.error, Cancelled):
                self.tasks.remove(task)
            elif task.job.status.has_result and (window := _quiet_window(task.scene)):
                with bpy.context.temp_override(window=window):
                    task.bring_in()
                    if not bpy.app.background:
                        bpy.ops.ed.undo_push(message=f"Splatween: {task.title}")
        return self.installing or self.fetching or any(not task.settled for task in self.tasks)

    def file_closed(self) -> None:
        """Its jobs go on, and wait to be imported by hand."""
        self.tasks = [task for task in self.tasks if not task.settled]
        for task in self.tasks:
            task.scene = None

    def close(self) -> None:
        for running in filter(None, (self.installation, self.catalogue)):
            running.cancel()
        if self._link:
            self._link.close()
        self.tasks, self.installation, self.catalogue, self._link = [], None, None, None
        if bpy.app.timers.is_registered(_on_timer):
            bpy.app.timers.unregister(_on_timer)


session = Session()


def _quiet_window(scene: int | None) -> Any:
    """A window that shows the scene, if adding objects there would interrupt nothing."""
    if bpy.app.is_job_running("RENDER"):
        return None
    for window in bpy.context.window_manager.windows:
        active = window.view_layer.objects.active
        dragging = any(each.bl_idname.startswith("TRANSFORM") for each in window.modal_operators)
        if window.scene.session_uid == scene and not dragging and (active is None or active.mode == "OBJECT"):
            return window
    return None


def _start_ticking() -> None:
    if not bpy.app.timers.is_registered(_on_timer):
        bpy.app.timers.register(_on_timer, first_interval=_TICK_SECONDS, persistent=True)


def _on_timer() -> float | None:
    busy = session.tick()
    for window in bpy.context.window_manager.windows:
        for area in window.screen.areas:
            for region in area.regions:
                # Redrawing the whole viewport would restart its rendering ten times a second.
                if (area.type, region.type) in (("VIEW_3D", "UI"), ("PREFERENCES", "WINDOW")):
                    region.tag_redraw()
    return _TICK_SECONDS if busy else None
