"""What the training loop asks of a set of kernels, and the CPU's answer."""

from typing import Any, NamedTuple, Protocol

import numpy as np

from ...contract.arrays import Floats, Ints
from ...contract.cameras import Camera
from ..threads import on_all_cores
from .adam import USES, descend
from .blending import Blended, blend
from .blending_gradients import footprint_gradients
from .density import HALVED_MOMENTS, Renewal, Survey
from .lanes import LANES
from .loss import Loss, Target, target_of
from .projection import FOOTPRINT, lens_of, project
from .projection_gradients import Gradients, splat_gradients
from .table import HARMONICS, PLAIN_FIELDS, padded_table, plain_rows_of, rows_of, set_plain_rows, table_of_rows
from .tiles import Tiles, sort_into_tiles, tiles_over
from .views import View


class BackEnd(Protocol):
    """Targets, drawings, planes and gradients are the back end's own, and stay on its device.

    The gradients of pose and exposure are for `np.asarray`, which may have to wait for the device.
    """

    def start(self, rows: Floats, widest: Floats) -> None:
        """`rows` (n, fields) are as in `table`; `widest` (n,) holds the greatest scale that each splat may grow to."""
        ...

    def rows(self) -> Floats: ...

    def survey(self) -> Survey: ...

    def renew(self, renewal: Renewal, fields: int, widest: Floats) -> None: ...

    def target(self, view: View) -> Any: ...

    def draw(self, camera: Camera) -> Any:
        """Something with `planes` (5, at least height, at least width): colour, nearness and the light that passes."""
        ...

    def compare(
        self, drawing: Any, target: Any, background: Floats, exposure: Floats, nearness_weight: float
    ) -> tuple[Any, Any]:
        """The loss's gradients by the planes and by the exposure."""
        ...

    def gradients(self, drawing: Any, by_planes: Any) -> Any:
        """Something with `pose` (6,), the gradient of a turn and a shift after world_to_camera."""
        ...

    def descend(self, drawing: Any, gradients: Any, rates: Floats, fading: float) -> None: ...


class Poseable(BackEnd, Protocol):
    """Lets the host move the first splats, by their PLAIN_FIELDS, before a drawing and move them back after it."""

    def leading_rows(self, count: int) -> Floats: ...

    def set_leading_rows(self, rows: Floats) -> None: ...

    def leading_gradients(self, gradients: Any, count: int) -> tuple[Floats, Floats]:
        """Their rows, which are undefined where the weight is zero, and their weights."""
        ...

    def set_leading_gradients(self, gradients: Any, rows: Floats, alone: bool) -> None:
        """With `alone`, the other splats will not descend."""
        ...


class Drawing(NamedTuple):
    planes: Floats
    lens: Floats
    footprints: Floats
    tiles: Tiles
    masks: Ints


class CpuBackEnd:
    def __init__(self) -> None:
        self._loss = Loss()

    def start(self, rows: Floats, widest: Floats) -> None:
        self._hold(rows, np.zeros((len(rows), 2 * PLAIN_FIELDS), np.float32), widest)

    def _hold(self, rows: Floats, moments: Floats, widest: Floats) -> None:
        """`moments` are Adam's mean and mean square, field by field."""
        self._count, self._widest = len(rows), table_of_rows(np.log(widest)[:, None])
        self._table, self._moments = padded_table(table_of_rows(rows), len(rows)), table_of_rows(moments)
        self._uses = np.zeros((len(self._table), USES, LANES), np.float32)

    def rows(self) -> Floats:
        return rows_of(self._table)[: self._count]

    def survey(self) -> Survey:
        return Survey(*(rows_of(each)[: self._count] for each in (self._table[:, :HARMONICS], self._uses)))

    def renew(self, renewal: Renewal, fields: int, widest: Floats) -> None:
        rows, moments = np.zeros((len(widest), fields), np.float32), rows_of(self._moments)[renewal.sources]
        rows[:, :HARMONICS] = renewal.shapes
        rows[:, HARMONICS : self._table.shape[1]] = rows_of(self._table[:, HARMONICS:])[renewal.sources]
        moments[renewal.halved] *= HALVED_MOMENTS
        self._hold(rows, moments, widest)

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

    def leading_rows(self, count: int) -> Floats:
        return plain_rows_of(self._table, count)

    def set_leading_rows(self, rows: Floats) -> None:
        set_plain_rows(self._table, rows)

    def leading_gradients(self, gradients: Gradients, count: int) -> tuple[Floats, Floats]:
        return plain_rows_of(gradients.table, count), gradients.weight.reshape(-1)[:count]

    def set_leading_gradients(self, gradients: Gradients, rows: Floats, alone: bool) -> None:
        set_plain_rows(gradients.table, rows)
        if alone:
            gradients.weight.reshape(-1)[len(rows) :] = 0


def back_end_named(name: str) -> Poseable:
    """On a GPU: cuda or gsplat. Neither is loaded before it is asked for, since they need torch."""
    if name == "cuda":
        from .cuda.back_end import CudaBackEnd
        from .cuda.driver import DriverCard

        return CudaBackEnd(DriverCard())
    from .gsplat_back_end import built_for_the_card

    return built_for_the_card()
