"""A training step as ten launches of nine kernels, none of which the host waits for."""

from collections import deque
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ....contract.arrays import Floats
from ....contract.cameras import Camera
from .. import tiles as cpu_tiles
from ..adam import GREATEST_WEIGHT, USES
from ..blending import PLANES
from ..blending_gradients import ROW
from ..density import SLIGHT, Survey
from ..loss import nearness_weights
from ..on_device import Later, OnDevice, Target, received
from ..projection import FOOTPRINT, lens_of
from ..table import HARMONICS, LOGIT, PLAIN_FIELDS, ROTATION, UNSEEN
from .blending import blend, unblend
from .kernel import Card
from .loss import compare_windows, pull_pixels
from .splats import BLOCK, RATES, SPREAD, descend, project, unproject
from .tiles import COUNTED, DEALERS, FILLED, QUARTERS, TALLY, TILE, deal, sort
from .warps import WARP

KERNELS = project, deal, sort, blend, compare_windows, pull_pixels, unblend, unproject, descend
LEAST_ENTRIES, _MOST_ENTRIES = 1 << 22, (1 << 31) - (1 << 16)
_LAG = 4  # steps that the host may run ahead of the card


class Drawing(NamedTuple):
    """The footprints and lists stay in the back end, so only the latest drawing has gradients."""

    planes: Tensor
    lens: Floats
    spans: Tensor


class Gradients(NamedTuple):
    table: Tensor  # (chunks, PLAIN_FIELDS, WARP); undefined where a splat has no weight
    pose: Later
    weight: Tensor


class CudaBackEnd(OnDevice):
    def __init__(self, card: Card) -> None:
        super().__init__(card.device)
        self._launch, self._entries = card.launch, self._empty(LEAST_ENTRIES, kind=torch.int64)
        self._totals: deque[tuple[Later, int]] = deque()  # the entries that a drawing needed, and those that it had

    def _hold(self, rows: Tensor, moments: Tensor, log_widest: Tensor) -> None:
        self._count, self._fields = rows.shape
        self._blocks = max(-(-self._count // BLOCK), 1)
        size = self._blocks * BLOCK
        unseen = self._zeros(self._fields, 1)
        unseen[ROTATION], unseen[LOGIT] = 1, UNSEEN
        self._table = self._table_of(rows, unseen)
        self._moments, self._widest = self._table_of(moments), self._table_of(log_widest[:, None])
        self._uses, self._by_table = (
            self._zeros(size // WARP, USES, WARP),
            self._empty(size // WARP, PLAIN_FIELDS, WARP),
        )
        self._footprints, self._sums = self._empty(size, FOOTPRINT), self._empty(size, ROW)
        self._weight, self._large = self._empty(size), self._empty(size, kind=torch.int32)
        self._sizes_seen, self._fell_short = set(), False

    def _rows(self) -> Tensor:
        return _rows_of(self._table, self._count)

    def _moment_rows(self) -> Tensor:
        return _rows_of(self._moments, self._count)

    def survey(self) -> Survey:
        self._make_room(0)
        shapes, uses = (received(_rows_of(each, self._count)) for each in (self._table[:, :HARMONICS], self._uses))
        if self._fell_short:  # a view's tiles were left out, so no splat may be pruned for being unseen
            uses[:, GREATEST_WEIGHT] += 2 * SLIGHT
        return Survey(shapes, uses)

    def draw(self, camera: Camera) -> Drawing:
        lens, size = lens_of(camera), (camera.height, camera.width)
        height, width = (cpu_tiles.tiles_over(each) * cpu_tiles.TILE for each in size)
        columns, rows = width // TILE, height // TILE
        tally = self._zeros(rows * columns, TALLY, kind=torch.int32)
        self._launch(
            project, self._blocks, self._table, self._fields, lens, self._footprints, self._sums, tally, self._large
        )

        def dealt(ends: Tensor, stage: int) -> None:
            footprints = self._footprints, self._footprints.view(torch.int32), self._count, self._large
            blocks = max(-(-self._count // DEALERS), rows * columns // 4)  # enough for a few splats that are all large
            self._launch(
                deal, blocks, *footprints, tally, ends, self._entries, len(self._entries), columns, rows, stage
            )

        dealt(self._entries, COUNTED)
        ends = tally[:, COUNTED].cumsum(0)
        self._expect(Later(ends[-1:]), size)
        dealt(ends, FILLED)
        spans, planes = self._empty(rows * columns, 2, kind=torch.int32), self._empty(PLANES, height, width)
        self._launch(sort, len(spans), tally, ends, self._entries, len(self._entries), spans)
        self._launch(
            blend, QUARTERS * len(spans), self._footprints, self._entries, spans, columns, height * width, planes
        )
        return Drawing(planes, lens, spans)

    def compare(
        self, drawing: Drawing, target: Target, background: Floats, exposure: Floats, nearness_weight: float
    ) -> tuple[Tensor, Later]:
        _, height, width = drawing.planes.shape
        tiles, looks = height * width // cpu_tiles.TILE**2, np.concatenate([*exposure, background])
        by_planes, by_exposure = torch.empty_like(drawing.planes), self._zeros(SPREAD, 3, 4)
        both = drawing.planes, target.planes, width, height, looks, self._empty(3, 3, height, width)
        self._launch(compare_windows, 3 * tiles, *both)
        weights = nearness_weights(nearness_weight, target.unit)
        self._launch(pull_pixels, tiles, *both, target.nearness, *weights, by_planes, by_exposure)
        return by_planes, Later(by_exposure, lambda sums: sums.sum(0)[:, :2].T)

    def gradients(self, drawing: Drawing, by_planes: Tensor) -> Gradients:
        (_, height, width), spans, by_pose = by_planes.shape, drawing.spans, self._zeros(SPREAD, 2, 4)
        lists = self._footprints, self._entries, spans, width // TILE, height * width
        self._launch(unblend, QUARTERS * len(spans), *lists, drawing.planes, by_planes, self._sums)
        splats = self._table, self._fields, drawing.lens, self._footprints, self._sums
        self._launch(unproject, self._blocks, *splats, self._by_table, self._weight, by_pose)
        return Gradients(self._by_table, Later(by_pose, lambda sums: sums.sum(0)[:, :3].ravel()), self._weight)

    def descend(self, drawing: Drawing, gradients: Gradients, rates: Floats, fading: float) -> None:
        state = self._table, self._fields, drawing.lens, self._moments, self._uses, self._widest
        pulls = self._footprints, self._sums, gradients.table, gradients.weight
        self._launch(descend, self._blocks, *state, *pulls, np.resize(rates, RATES), fading)

    def leading_rows(self, count: int) -> Floats:
        return received(_rows_of(self._table[:, :PLAIN_FIELDS], count))

    def set_leading_rows(self, rows: Floats) -> None:
        _set_rows(self._table, self._sent(rows))

    def leading_gradients(self, gradients: Gradients, count: int) -> tuple[Floats, Floats]:
        return received(_rows_of(gradients.table, count)), received(gradients.weight[:count])

    def set_leading_gradients(self, gradients: Gradients, rows: Floats, alone: bool) -> None:
        _set_rows(gradients.table, self._sent(rows))
        if alone:
            gradients.weight[len(rows) :] = 0

    def _expect(self, total: Later, size: tuple[int, int]) -> None:
        """Only the first drawing of a size waits to learn how many entries it has. The others go by earlier ones."""
        first = size not in self._sizes_seen
        self._sizes_seen.add(size)
        self._totals.append((total, _MOST_ENTRIES if first else len(self._entries)))
        self._make_room(0 if first else _LAG)

    def _make_room(self, lag: int) -> None:
        while len(self._totals) > lag:
            total, room = self._totals.popleft()
            needed = np.asarray(total).item()
            self._fell_short |= needed > room
            if min(2 * needed, _MOST_ENTRIES) > len(self._entries):
                self._entries = self._empty(min(3 * needed, _MOST_ENTRIES), kind=torch.int64)

    def _table_of(self, rows: Tensor, padding: Tensor | float = 0.0) -> Tensor:
        table = self._empty(self._blocks * BLOCK // WARP, rows.shape[1], WARP)
        table[len(rows) // WARP :] = padding
        _set_rows(table, rows)
        return table

    def _empty(self, *shape: int, kind: torch.dtype = torch.float32) -> Tensor:
        return torch.empty(shape, dtype=kind, device=self.device)


def _rows_of(table: Tensor, count: int) -> Tensor:
    return table[: -(-count // WARP)].transpose(1, 2).flatten(0, 1)[:count]


def _set_rows(table: Tensor, rows: Tensor) -> None:
    """The first fields of the first splats."""
    (chunks, rest), fields = divmod(len(rows), WARP), rows.shape[1]
    table[:chunks, :fields] = rows[: chunks * WARP].view(chunks, WARP, fields).transpose(1, 2)
    if rest:
        table[chunks, :fields, :rest] = rows[chunks * WARP :].T
