"""Draws splats as standard 3DGS viewers do."""

from typing import NamedTuple

import cv2
import numpy as np

from ...contract.arrays import Floats
from ...contract.cameras import Camera
from ...contract.splats import Splats
from ..threads import on_all_cores
from .blending import blend
from .lanes import LANES
from .projection import FOOTPRINT, lens_of, project
from .table import table_of
from .tiles import sort_into_tiles, tiles_over

_BATCH = 1 << 14  # splats put in a table at a time, which then stays in the cache


class Rendering(NamedTuple):
    colours: Floats  # (height, width, 3), over the background; above 1 where splats are
    alpha: Floats  # (height, width)
    nearness: Floats  # (height, width), the blended 1 / depth of what is drawn; 0 where nothing is

    @property
    def depth(self) -> Floats:
        """Along the camera's axis; infinite where nothing is drawn."""
        return np.divide(1, self.nearness, out=np.full_like(self.nearness, np.inf), where=self.nearness > 0)


def render(splats: Splats, camera: Camera, background: tuple[float, float, float] = (0, 0, 0)) -> Rendering:
    footprints = footprints_of(splats, camera)
    grid = tiles_over(camera.height), tiles_over(camera.width)
    planes = blend(footprints, sort_into_tiles(footprints, *grid), *grid).planes
    del footprints
    *colours, nearness, clear = planes[:, : camera.height, : camera.width]
    for plane, behind in zip(colours, background, strict=True):
        if behind:
            plane += np.float32(behind) * clear
    alpha = 1 - clear
    return Rendering(cv2.merge(colours), alpha, nearness / np.maximum(alpha, 1e-6))


def footprints_of(splats: Splats, camera: Camera) -> Floats:
    footprints = np.empty((len(splats) + -len(splats) % LANES, FOOTPRINT), np.float32)
    on_all_cores(_project_batches, splats, lens_of(camera), footprints)
    return footprints


def _project_batches(part: int, parts: int, splats: Splats, lens: Floats, footprints: Floats) -> None:
    for first in range(part * _BATCH, len(splats), parts * _BATCH):
        project(0, 1, table_of(splats[first : first + _BATCH]), lens, footprints[first:])
