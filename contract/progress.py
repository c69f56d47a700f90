"""How far a job has come."""

from dataclasses import dataclass
from typing import Any, Literal

from .errors import SplatweenError


@dataclass(frozen=True)
class Status:
    # "ready": the result can be opened, and only its preview is still being drawn.
    state: Literal["queued", "running", "ready", "done", "failed"] = "queued"
    stage: str = ""
    stage_fraction: float = 0.0
    fraction: float = 0.0
    error: SplatweenError | None = None
    warnings: tuple[str, ...] = ()  # of a job that is done; a result's report has them sooner

    @property
    def has_result(self) -> bool:
        return self.state in ("ready", "done")

    @property
    def ended(self) -> bool:
        return self.state in ("done", "failed")

    def to_data(self) -> dict[str, Any]:
        return vars(self) | {"error": self.error and self.error.to_data()}

    @staticmethod
    def from_data(data: dict[str, Any]) -> "Status":
        values: dict[str, Any] = data | {"error": data["error"] and SplatweenError.from_data(data["error"])}
        values["warnings"] = tuple(data.get("warnings", ()))
        return Status(**values)
