"""A job on the backend, followed from a thread so that reading its status never waits."""

import threading

from ...contract.errors import Cancelled, SplatweenError
from ...contract.progress import Status
from ...contract.request import Request
from .link import Link


class RemoteJob:
    def __init__(self, request: Request, link: Link) -> None:
        self.request = request
        self._status = Status("queued", "Starting")
        self._cancelled = threading.Event()
        threading.Thread(target=self._follow, args=(link,), daemon=True).start()

    @property
    def status(self) -> Status:
        return Status("failed", error=Cancelled()) if self._cancelled.is_set() else self._status

    def cancel(self) -> None:
        self._cancelled.set()

    def _follow(self, link: Link) -> None:
        try:
            number = link.call("submit", self.request.to_data())
            while not (self._status.ended or self._status.has_result):
                if self._cancelled.wait(0.05):
                    link.call("cancel", number)
                    return
                self._status = Status.from_data(link.call("poll", number))
        except SplatweenError as error:
            self._status = Status("failed", error=error)
