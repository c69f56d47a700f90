"""What the training loop asks of a set of kernels, and the CPU's answer."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ...contract.arrays import Floats, Ints
from ...contract.cameras import Camera
from ..threads import on_all_cores
from .adam import USES, descend
from .blending import Blended, blend
from .blending_gradients import footprint_gradients
from .lanes import LANES
from .loss import Loss, Target, target_of
from .projection import FOOTPRINT, lens_of, project
from .projection_gradients import Gradients, splat_gradients
from .table import PLAIN_FIELDS, padded_table, rows_of, table_of_rows
from .tiles import Tiles, sort_into_tiles, tiles_over
from .views import View


class Population(NamedTuple):
    """Splats in training, on the host, one a row."""

    rows: Floats  # (n, fields), as in `table`
    moments: Floats  # (n, 2 PLAIN_FIELDS): Adam's mean and mean square, field by field
    uses: Floats  # (n, USES), since the population was last set

    @staticmethod
    def fresh(rows: Floats) -> "Population":
        return Population(
            rows, np.zeros((len(rows), 2 * PLAIN_FIELDS), np.float32), np.zeros((len(rows), USES), np.float32)
        )


class BackEnd(Protocol):
    """Targets, drawings, planes and gradients are the back end's own, and stay on its device."""

    def set_population(self, population: Population, widest: Floats | None = None) -> None:
        """`widest` (n,) holds the greatest scale that each splat may grow to."""
        ...

    def population(self) -> Population: ...

    def target(self, view: View) -> Any: ...

    def draw(self, camera: Camera) -> Any:
        """Something with `planes` (5, at least height, at least width): colour, nearness and the light that passes."""
        ...

    def compare(
        self, drawing: Any, target: Any, background: Floats, exposure: Floats, nearness_weight: float
    ) -> tuple[Any, Floats]:
        """The loss's gradients by the planes and by the exposure."""
        ...

    def gradients(self, drawing: Any, by_planes: Any) -> Any:
        """Something with `pose` (6,), the gradient of a turn and a shift after world_to_camera."""
        ...

    def descend(self, drawing: Any, gradients: Any, rates: Floats, fading: float) -> None: ...


class Drawing(NamedTuple):
    planes: Floats
    lens: Floats
    footprints: Floats
    tiles: Tiles
    masks: Ints


class CpuBackEnd:
    def __init__(self) -> None:
        self._loss = Loss()

    def set_population(self, population: Population, widest: Floats | None = None) -> None:
        self._count = len(population.rows)
        self._widest = table_of_rows(np.log(np.full(self._count, 1e9) if widest is None else widest)[:, None])
        self._table = padded_table(table_of_rows(population.rows), self._count)
        self._moments, self._uses = table_of_rows(population.moments), table_of_rows(population.uses)

    def population(self) -> Population:
        return Population(*(rows_of(each)[: self._count] for each in (self._table, self._moments, self._uses)))

    def target(self, view: View) -> Target:
        return target_of(view)

    def draw(self, camera: Camera) -> Drawing:
        lens, grid = lens_of(camera), (tiles_over(camera.height), tiles_over(camera.width))
        footprints = np.empty((len(self._table) * LANES, FOOTPRINT), np.float32)
        on_all_cores(project, self._table, lens, footprints)
        tiles = sort_into_tiles(footprints, *grid)
        planes, masks = blend(footprints, tiles, *grid)
        return Drawing(planes, lens, footprints, tiles, masks)

    def compare(
        self, drawing: Drawing, target: Target, background: Floats, exposure: Floats, nearness_weight: float
    ) -> tuple[Floats, Floats]:
        return self._loss.gradients(drawing.planes, target, background, exposure, nearness_weight)

    def gradients(self, drawing: Drawing, by_planes: Floats) -> Gradients:
        rows = footprint_gradients(drawing.footprints, drawing.tiles, Blended(drawing.planes, drawing.masks), by_planes)
        return splat_gradients(self._table, drawing.lens, drawing.footprints, *rows)

    def descend(self, drawing: Drawing, gradients: Gradients, rates: Floats, fading: float) -> None:
        state = self._table, self._moments, self._uses, self._widest
        pulls = drawing.footprints, gradients.table, gradients.weight, gradients.strain
        on_all_cores(descend, np.zeros(1, np.int64), *state, *pulls, rates, np.float32(fading), drawing.lens)
