"""A result folder and its report."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from .errors import InputError
from .request import FORMAT_VERSION

REPORT, PREVIEW, SCENE, CAMERAS, MORPH = "report.json", "preview.mp4", "scene.ply", "cameras.json", "morph.glb"
VIDEO, MOTION = "video.mp4", "motion.npz"  # what a director filmed, and what moves in a 4D scene
KEYS = "keys.npz"  # a morph's mattes and matches, for the add-on to show
RESULT_FILES = (REPORT, PREVIEW, SCENE, CAMERAS, MORPH, VIDEO, MOTION, KEYS)
FRAME_RATE = 24  # of previews, and of the cameras along a path


@dataclass
class Report:
    request: dict[str, Any]
    models: list[dict[str, Any]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # by stage
    figures: dict[str, Any] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def limits(self) -> list[str]:
        """What its models' licences say against commercial use."""
        return [f"{each['name']}: {each['limits']}" for each in self.models if each.get("limits")]

    def to_text(self) -> str:
        data = {"format_version": FORMAT_VERSION, **asdict(self), "limits_commercial_use": bool(self.limits)}
        return json.dumps(data, indent=2) + "\n"

    @staticmethod
    def read(folder: Path) -> "Report":
        try:
            data = json.loads((folder / REPORT).read_bytes())
            if data["format_version"] > FORMAT_VERSION:
                raise InputError(f"{folder} was made by a later Splatween.", "Update Splatween.")
            return Report(**{each.name: data[each.name] for each in fields(Report)})
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise InputError(f"{folder} is not a Splatween result.", f"Choose a folder with its {REPORT}.") from error
