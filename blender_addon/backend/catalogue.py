"""Runs `splatween models` on a thread, to learn each model's state or to fetch one."""

import json
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from ...contract.errors import Cancelled, SplatweenError
from ...contract.progress import Status
from . import processes


class CatalogueCall:
    """`status` and `states` can be read at any time."""

    def __init__(self, python: Path, arguments: Sequence[str], online: bool, states: dict[str, str]) -> None:
        self.status, self.states, self._cancelled = Status("running", "Looking"), states, False
        command = [python, *processes.SPLATWEEN, "models", "--json", *arguments]
        self._process = processes.start(command, "models", online, stdout=subprocess.PIPE)
        threading.Thread(target=self._follow, daemon=True).start()

    def cancel(self) -> None:
        """What has arrived is kept, and the next download goes on from there."""
        self._cancelled = True
        self._process.kill()

    def _follow(self) -> None:
        with self._process:
            for line in filter(lambda line: line.startswith(b"{") and line.endswith(b"\n"), self._process.stdout):
                data = json.loads(line)
                self.states, self.status = data.get("states", self.states), Status.from_data(data["status"])
        if not self.status.ended:
            stopped = SplatweenError("The backend stopped unexpectedly.", f"See {processes.log_file('models')}")
            self.status = Status("failed", error=Cancelled() if self._cancelled else stopped)
