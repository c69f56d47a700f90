"""Failures, as the artist reads them: what happened, and what to do about it."""


class SplatweenError(Exception):
    kind = "failure"
    exit_status = 1

    def __init__(self, message: str, remedy: str = "") -> None:
        super().__init__(message, remedy)
        self.message, self.remedy = message, remedy

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()

    def to_data(self) -> dict[str, str]:
        return {"kind": self.kind, "message": self.message, "remedy": self.remedy}

    @staticmethod
    def from_data(data: dict[str, str]) -> "SplatweenError":
        kinds = {each.kind: each for each in (InputError, Cancelled)}
        return kinds.get(data["kind"], SplatweenError)(data["message"], data["remedy"])


class InputError(SplatweenError):
    """An input or an option is at fault."""

    kind = "input"
    exit_status = 2


class Cancelled(SplatweenError):
    kind = "cancelled"

    def __init__(self, message: str = "Cancelled.", remedy: str = "") -> None:
        super().__init__(message, remedy)
