"""Layers as flat splats that lie along their surface: one a pixel where there is detail, and fewer where not."""

from dataclasses import dataclass

import cv2
import numpy as np

from ....contract.arrays import Floats, Ints, Mask
from ....contract.splats import Splats
from ...kernels import inlined, kernel
from .edges import cut_size, cuts, square
from .layer import Layer

LEVELS = 7  # cells of 1 to 64 pixels
_FINEST_WIDTH, _EDGE_WIDTH, _COARSE_WIDTH = 0.35, 0.45, 0.68  # standard deviations, in cells
_FINEST_OPACITY = 0.7  # opaque neighbours would hide each other, in an order that changes with the view
_THICKNESS = 0.3  # against the width
_SET_BACK = 2.5  # a coarse splat lies this many of its deviations behind the surface, so that fine ones draw over it
_MOST_SET_BACK = 0.04  # of the depth
_SHAPE_COST = 0.03**2  # of a pixel in a cell that does not follow the surface, as a squared colour error


@dataclass(frozen=True, eq=False)
class _Level:
    colours: Floats
    nearness: Floats
    present: Mask
    cost: Floats  # of not splitting each cell: never less than that of its parts
    can_back: Mask  # cells that lie well inside an opaque surface


class CellTree:
    """A layer's quadtree. A cell is split when its cost is above a threshold."""

    def __init__(self, layer: Layer, importance: float, levels: int = LEVELS) -> None:
        self.layer, self._levels = layer, _levels_of(layer, importance, levels)

    def cells(self, threshold: float) -> list[Mask]:
        """For each level, finest first, the cells that become splats."""
        chosen, open_ = [], self._levels[-1].present
        for index in range(len(self._levels) - 1, 0, -1):
            level, finer = self._levels[index], self._levels[index - 1]
            split = open_ & (level.cost > threshold)
            # Single pixels are drawn narrow to stay sharp, so their parent stays behind them to close the gaps.
            chosen.append(open_ & (~split | level.can_back) if index == 1 else open_ & ~split)
            open_ = _doubled(split, finer.present.shape) & finer.present
        return [open_, *chosen[::-1]]

    def count(self, threshold: float) -> int:
        return sum(int(np.count_nonzero(chosen)) for chosen in self.cells(threshold))

    def places(self, threshold: float) -> Ints:
        """For each splat, the flat index of its cell's first pixel."""
        width, levels = self.layer.lens.width, map(np.nonzero, self.cells(threshold))
        return np.concatenate([(rows * width + columns) << index for index, (rows, columns) in enumerate(levels)])

    def splats(self, cells: list[Mask]) -> Splats:
        backed = _doubled(cells[1], cells[0].shape) if len(cells) > 1 else np.zeros_like(cells[0])
        return Splats.joined([self._level_splats(index, chosen, backed) for index, chosen in enumerate(cells)])

    def _level_splats(self, index: int, chosen: Mask, backed: Mask) -> Splats:
        level, lens, cell = self._levels[index], self.layer.lens, 2**index
        places = np.flatnonzero(chosen)
        widths = np.full(len(places), _COARSE_WIDTH, np.float32)
        opacities = np.full(len(places), 0.99, np.float32)
        if index == 0:
            narrow = backed.ravel()[places]
            widths[narrow], opacities[narrow] = _FINEST_WIDTH, _FINEST_OPACITY
            if len(self._levels) > 1:
                widths[~narrow] = _EDGE_WIDTH
        if self.layer.alpha is not None:  # about four splats overlap at each pixel
            alpha = _shrunk(self.layer.alpha, index).ravel()[places]
            opacities = np.minimum(opacities, -np.log1p(-0.99 * alpha) / 3)
        intrinsics = np.array([lens.fx, lens.fy, lens.cx, lens.cy]) / cell
        cut = cut_size(self.layer.nearness.shape) * cell if len(self._levels) > 1 else 9.0
        centres, scales, rotations = _shapes(
            level.nearness, level.present, places, widths, intrinsics, cut, _SET_BACK * (index > 0)
        )
        colours = level.colours.reshape(-1, 3)[places]
        return Splats(centres, scales, rotations, opacities, colours, np.zeros((len(places), 0, 3), np.float32))


def threshold_within(trees: list[CellTree], budget: int, least: float) -> float:
    """The lowest threshold from `least` up at which the trees make no more splats than the budget."""

    def count(threshold: float) -> int:
        return sum(tree.count(threshold) for tree in trees)

    if count(least) <= budget:
        return least
    low, high = least, 1e5
    for _ in range(12):
        middle = (low * high) ** 0.5
        low, high = (middle, high) if count(middle) > budget else (low, middle)
    return high


def halved(values: Floats) -> Floats:
    """Means of blocks of four, with an odd side's last row or column repeated."""
    height, width = values.shape[:2]
    if height % 2 or width % 2:
        values = cv2.copyMakeBorder(values, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    return cv2.resize(values, ((width + 1) // 2, (height + 1) // 2), interpolation=cv2.INTER_AREA)


def _shrunk(values: Floats, times: int) -> Floats:
    return _shrunk(halved(values), times - 1) if times else values


def _doubled(mask: Mask, shape: tuple[int, ...]) -> Mask:
    doubled = cv2.resize(mask.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return doubled[: shape[0], : shape[1]].view(bool)


def _levels_of(layer: Layer, importance: float, count: int) -> list[_Level]:
    share = layer.present.astype(np.float32)
    near_side, far_side = cuts(layer.nearness, layer.present)
    parted = (near_side | far_side if layer.alpha is None else near_side | far_side | (layer.alpha < 0.99)).astype(
        np.float32
    )
    sums = cv2.merge([layer.colours, layer.nearness]) * share[..., None]
    finer, error = sums, np.zeros_like(share)
    levels = [_Level(layer.colours, layer.nearness, layer.present, error, layer.present)]
    for index in range(1, count):
        finer_share, sums, share, parted = share, halved(sums), halved(share), halved(parted)
        means = sums / np.maximum(share, 1e-9)[..., None]
        smooth, smooth_share = (
            cv2.resize(each, None, fx=2, fy=2)[: finer.shape[0], : finer.shape[1]] for each in (sums, share)
        )
        miss = finer - smooth / np.maximum(smooth_share, 1e-9)[..., None]
        miss = cv2.transform(miss * miss, np.array([[1 / 3, 1 / 3, 1 / 3, 1]], np.float32)).reshape(finer_share.shape)
        error = halved(error + miss * finer_share)
        nearness, present = np.ascontiguousarray(means[..., 3]), share > 0
        rise = cv2.dilate(nearness, square(1)) - cv2.erode(np.where(present, nearness, np.float32(99)), square(1))
        set_back = (
            _SET_BACK * _COARSE_WIDTH * np.maximum(rise / 2 / np.maximum(nearness, 1e-3), 2**index / layer.lens.fx)
        )
        misfit = cv2.dilate(parted, square(1)) > 0
        # A cell's cost grows with its width, not its area: the budget then goes to detail, without starving the rest.
        cost = importance * 2 ** (index - 1) * (error + _SHAPE_COST * (misfit | (set_back > 2 * _MOST_SET_BACK)))
        cost = np.maximum(cost, cv2.dilate(levels[-1].cost, np.ones((2, 2), np.uint8), anchor=(0, 0))[::2, ::2])
        levels.append(_Level(np.ascontiguousarray(means[..., :3]), nearness, present, cost.astype(np.float32), ~misfit))
        finer = means
    return levels


@inlined
def _slope(before: float, here: float, after: float, cut: float) -> float:
    """From the neighbours that are on the same surface."""
    joined_before, joined_after = abs(here - before) < cut, abs(after - here) < cut
    return ((here - before) * joined_before + (after - here) * joined_after) / max(joined_before + joined_after, 1)


@kernel
def _shapes(
    nearness: Floats, present: Mask, places: Ints, widths: Floats, intrinsics: Floats, cut: float, set_back: float
) -> tuple[Floats, Floats, Floats]:
    """Centres, scales and rotations: each splat covers its cell from the source camera, and tilts with the surface."""
    height, width = nearness.shape
    centres, scales = np.empty((len(places), 3), np.float32), np.empty((len(places), 3), np.float32)
    rotations = np.empty((len(places), 4), np.float32)
    fx, fy, cx, cy = intrinsics[0], intrinsics[1], intrinsics[2], intrinsics[3]
    for i in range(len(places)):
        y, x = places[i] // width, places[i] % width
        here, across, down = nearness[y, x], (x + 0.5 - cx) / fx, (y + 0.5 - cy) / fy
        left = nearness[y, x - 1] if x > 0 and present[y, x - 1] else -99.0
        right = nearness[y, x + 1] if x < width - 1 and present[y, x + 1] else -99.0
        above = nearness[y - 1, x] if y > 0 and present[y - 1, x] else -99.0
        below = nearness[y + 1, x] if y < height - 1 and present[y + 1, x] else -99.0
        # Where a step of one cell leads, over the depth. Far away a tilt is not seen, and would make needles.
        a, b = -_slope(left, here, right, cut) / max(here, 0.2), -_slope(above, here, below, cut) / max(here, 0.2)
        ux, uy, uz, vx, vy, vz = 1 / fx + a * across, a * down, a, b * across, 1 / fy + b * down, b
        uu, uv, vv = ux * ux + uy * uy + uz * uz, ux * vx + uy * vy + uz * vz, vx * vx + vy * vy + vz * vz
        angle = 0.5 * np.arctan2(2 * uv, uu - vv)  # turns the two steps into the ellipse's own axes
        c, s = np.cos(angle), np.sin(angle)
        px, py, pz = c * ux + s * vx, c * uy + s * vy, c * uz + s * vz
        qx, qy, qz = c * vx - s * ux, c * vy - s * uy, c * vz - s * uz
        long, short = np.sqrt(px * px + py * py + pz * pz), np.sqrt(qx * qx + qy * qy + qz * qz)
        depth = (1 + min(set_back * widths[i] * long, _MOST_SET_BACK)) / here
        centres[i, 0], centres[i, 1], centres[i, 2] = across * depth, down * depth, depth
        size = widths[i] * depth
        scales[i, 0], scales[i, 1], scales[i, 2] = size * long, size * short, size * short * _THICKNESS * short / long
        _store_rotation(px / long, py / long, pz / long, qx / short, qy / short, qz / short, rotations[i])
    return centres, scales, rotations


@inlined
def _store_rotation(px: float, py: float, pz: float, qx: float, qy: float, qz: float, rotation: Floats) -> None:
    """The quaternion of a splat with these first two axes. Flipping axes in pairs keeps its shape and makes w large."""
    nx, ny, nz = py * qz - pz * qy, pz * qx - px * qz, px * qy - py * qx
    first, second, trace = 1, 1, -9.0
    for a, b in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
        if a * px + b * qy + a * b * nz > trace:
            first, second, trace = a, b, a * px + b * qy + a * b * nz
    w, third = np.sqrt(1 + trace) / 2, first * second
    rotation[0], rotation[1] = w, (second * qz - third * ny) / (4 * w)
    rotation[2], rotation[3] = (third * nx - first * pz) / (4 * w), (first * py - second * qx) / (4 * w)
