"""A request for a morph through two or more keys."""

from dataclasses import dataclass
from typing import ClassVar

from .options import option
from .request import Request


@dataclass(frozen=True, kw_only=True)
class MorphRequest(Request):
    job: ClassVar[str] = "morph"

    align: str = option(
        "auto",
        "Align",
        "keep ends on each key where it stands; fit brings the keys to one scale and ground first",
        choices=("auto", "keep", "fit"),
    )
