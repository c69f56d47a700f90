"""The data terms of the fit: the one stage that differs between pictures and meshes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from .deformation import Pulls, Stance


@dataclass(frozen=True)
class Stage:
    """A few steps of the fit."""

    stiffness: float
    reach: float  # goals further off than this, in units of the shape's size, count for little
    matches: float  # the strength of the feature matches; the target's own terms have `surface`
    surface: float
    steps: int = 2
    yielding: float = 0.03  # in polishing, strain past this costs only linearly
    covering: float = 0  # how hard the target's points pull, so that all of it is covered
    leap: bool = False  # whether it begins with the target's `leaps`


class Target(ABC):
    searching: tuple[Stage, ...]  # what every start goes through
    settling: tuple[Stage, ...]  # what the best one then does
    polishing: tuple[Stage, ...]  # with every proxy point free

    @abstractmethod
    def pulls(self, stance: Stance, stage: Stage) -> list[Pulls]:
        """What draws the source's proxy from here onto this key."""

    @abstractmethod
    def leaps(self, stance: Stance, stage: Stage) -> Pulls:
        """Goals that small steps would not find."""

    @abstractmethod
    def misfit(self, stance: Stance) -> float:
        """From 0 to 1: the share of either shape that finds nothing of the other's."""
