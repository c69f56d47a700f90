"""The formats that scenes are written in."""

import importlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ....contract.columns import Columns


@dataclass(frozen=True)
class Format:
    suffix: str
    module: str
    plain_bytes: int  # a splat, at the most
    harmonic_bytes: int  # and for each of its harmonics
    settings: dict[str, Any] = field(default_factory=dict)

    def write(self, path: Path, splats: Columns) -> None:
        importlib.import_module(f".{self.module}", __package__).write(path, splats, **self.settings)

    def size(self, count: int, terms: int) -> int:
        return count * (self.plain_bytes + terms * self.harmonic_bytes)


FORMATS = {
    "ply": Format(".ply", "ply", 248, 0),
    "compressed-ply": Format(".compressed.ply", "compressed_ply", 17, 3),
    "spz": Format(".spz", "spz", 20, 3),
    "spz2": Format(".spz", "spz", 19, 3, {"version": 2}),
    "glb": Format(".glb", "gltf", 68, 12),
}
