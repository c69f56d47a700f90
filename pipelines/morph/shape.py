"""What the stages after the first know of a key, be it a picture or a mesh."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from ...contract.arrays import Floats, Mask
from ..media.meshes import Mesh
from .graph import Graph


@dataclass(frozen=True, eq=False)
class View:
    """A picture of a shape, for the feature network. Its sides are whole patches."""

    colours: Floats  # (height, width, 3), sRGB
    covered: Mask
    pixels: Floats  # (n, 2), where each proxy point falls
    clarity: Floats  # (n,), how well each is seen: zero if hidden


@dataclass(frozen=True, eq=False)
class Shape(ABC):
    flat: ClassVar[bool]  # whether the proxy lies in the plane z = 0, and stays there

    name: str
    mesh: Mesh
    proxy: Graph
    normals: Floats  # (n, 3), at the proxy's points

    @abstractmethod
    def views(self) -> Iterator[View]: ...

    @abstractmethod
    def posed(self, points: Floats, keep_volume: float) -> tuple[Floats, Floats]:
        """The full mesh's vertices and normals, when the proxy's points are here."""

    @abstractmethod
    def nearest(self, place: Floats) -> tuple[int, Floats]:
        """A pin's place, as the nearest proxy point and the place itself in the proxy's space."""

    @cached_property
    def centre(self) -> Floats:
        return self.proxy.shares @ self.proxy.points
