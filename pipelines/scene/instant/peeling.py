"""Finds the surface behind each depth edge, as far under the foreground as the camera can see."""

import numpy as np

from ....contract.arrays import Floats, Ints, Mask
from ....contract.cameras import Camera
from ...kernels import kernel
from ...threads import on_all_cores
from .edges import cut_size
from .sight import Sight

_SAFETY = 1.25  # an occluder is often nearer at its edge than where it is measured


def surface_behind(
    nearness: Floats,
    floor: Floats,
    ground: Mask,
    seeds: Mask,
    allowed: Mask,
    lens: Camera,
    positions: Floats,
    sight: Sight,
) -> tuple[Floats, Ints, Mask]:
    """Grows the far side of edges from `seeds`, for cameras at `positions` (n, 3).

    `floor` is the nearness of the level plane. The `ground` goes on along it, and nothing else goes under it.
    Returns the nearness with that surface in place of what hides it, the flat index of the pixel that each pixel
    continues, and where the surface is.
    """
    gap = cut_size(nearness.shape) / 2
    corner = np.array([max(lens.cx, lens.width - lens.cx) / lens.fx, max(lens.cy, lens.height - lens.cy) / lens.fy])
    parallax = _SAFETY * lens.fx * np.linalg.norm(abs(positions[:, :2]) + abs(positions[:, 2:]) * corner, axis=1).max()
    origins, behind = _grow(nearness, floor, ground, seeds, allowed, gap, float(parallax))
    grown = origins != np.arange(origins.size).reshape(origins.shape)
    present = sight.sees(behind, grown)
    behind = np.where(present, behind, nearness)
    for spacing in (8, 4, 2, 1):
        earlier = behind.copy()
        on_all_cores(_smooth, earlier, present, spacing, 4 * gap, behind)
    return np.where(present, np.minimum(behind, nearness - gap), nearness), origins, present


@kernel
def _grow(
    nearness: Floats, floor: Floats, ground: Mask, seeds: Mask, allowed: Mask, gap: float, parallax: float
) -> tuple[Ints, Floats]:
    """Breadth first, so that each pixel continues the nearest edge whose far side lies behind it."""
    height, width = nearness.shape
    origins, queue, end = np.empty((height, width), np.int32), np.empty(2 * height * width, np.int32), 0
    for y in range(height):
        for x in range(width):
            origins[y, x] = y * width + x
            if seeds[y, x]:
                queue[end], end = y * width + x, end + 1
    seed_count, start, behind = end, 0, nearness.copy()
    while start < end:
        y, x = queue[start] // width, queue[start] % width
        origin = queue[start] if start < seed_count else origins[y, x]
        start, j, i = start + 1, origin // width, origin % width
        for v, u in ((y, x - 1), (y, x + 1), (y - 1, x), (y + 1, x)):
            if 0 <= v < height and 0 <= u < width and origins[v, u] == v * width + u and allowed[v, u]:
                rise = floor[v, u] - floor[j, i]
                rise = rise if ground[j, i] else max(rise - max(nearness[j, i] - floor[j, i], 0), 0)
                level = max(nearness[j, i] + rise, 0.5 * nearness[j, i])
                ahead = nearness[v, u] - level
                if ahead > gap and (v - j) ** 2 + (u - i) ** 2 < (parallax * ahead + 3) ** 2:
                    origins[v, u], behind[v, u], queue[end], end = origin, level, v * width + u, end + 1
    return origins, behind


@kernel
def _smooth(part: int, parts: int, nearness: Floats, present: Mask, spacing: int, step: float, smooth: Floats) -> None:
    """Evens out the facets left by growing, and keeps steps larger than `step`."""
    height, width = nearness.shape
    for y in range(part, height, parts):
        for x in range(width):
            if present[y, x]:
                total, count = 0.0, 0
                for v in range(y - spacing, y + spacing + 1, spacing):
                    for u in range(x - spacing, x + spacing + 1, spacing):
                        if 0 <= v < height and 0 <= u < width and abs(nearness[v, u] - nearness[y, x]) < step:
                            total, count = total + nearness[v, u], count + 1
                smooth[y, x] = total / count
