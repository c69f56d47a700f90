"""The data terms of the fit: the one stage that differs between pictures and meshes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from ...contract.arrays import Floats
from .deformation import Pulls


@dataclass(frozen=True)
class Stage:
    """A few steps of the fit."""

    stiffness: float
    reach: float  # goals further off than this, in units of the shape's size, count for little
    matches: float  # the strength of the feature matches
    surface: float  # the strength of the target's own terms
    steps: int = 2


class Target(ABC):
    searching: tuple[Stage, ...]  # what every start goes through
    settling: tuple[Stage, ...]  # what the best one then does
    polishing: tuple[Stage, ...]  # with every proxy point free

    @abstractmethod
    def pulls(self, points: Floats, rotations: Floats, stage: Stage) -> list[Pulls]:
        """What draws the source's proxy, whose points have moved and turned so, onto this key."""

    @abstractmethod
    def misfit(self, points: Floats, rotations: Floats) -> float:
        """The share of either shape that finds nothing of the other's."""
