"""Where flow has lost a part, or a part is new, several cameras agree on what is not there and on what is."""

from collections.abc import Sequence

import cv2
import numpy as np

from ....contract.arrays import Floats, Mask
from ....contract.splats import Splats
from ...splats.render import render
from ..footage.capture import lifted
from ..footage.flow import sampled
from .growth import Growth
from .tracking import Sight, projected

_UNLIKE = 0.16  # in sRGB
_DENIALS = 0.25  # of the cameras
_DEPTHS, _MOST_RAYS, _MOST_COST = 80, 1500, 0.58
_SEEKERS = 3  # cameras that look for new parts in each frame
_SPLAT_PIXELS = 0.6  # against the spacing of their rays


def mend(growth: Growth, frame: int, sights: Sequence[Sight], masks: Sequence[Mask]) -> None:
    """`masks` tell where each camera may be seeing something that moves."""
    posed = growth.posed(frame)
    maps = [np.dstack([sight.pixels / np.float32(255), mask]) for sight, mask in zip(sights, masks, strict=True)]
    found = _looked_up(posed.centres, sights, maps)
    denials = ((found[..., 3] < 0.1) & (abs(found[..., :3] - posed.colours).max(2) > _UNLIKE)).sum(0)
    growth.set_looks(frame, posed.colours, posed.opacities * (denials < max(2, _DENIALS * len(sights))))
    for index in ((seeker * len(sights) // _SEEKERS + frame) % len(sights) for seeker in range(_SEEKERS)):
        growth.add(frame, *_new_parts(growth.posed(frame, frame), index, sights, maps))


def _new_parts(
    posed: Splats, index: int, sights: Sequence[Sight], maps: Sequence[Floats]
) -> tuple[Floats, Floats, Floats]:
    """Along each ray whose pixel the splats do not explain, the point that looks most alike from all cameras."""
    camera, drawn, own = sights[index].camera, render(posed, sights[index].camera), maps[index]
    picture = drawn.colours + (1 - drawn.alpha[..., None]) * sights[index].background
    lacking = (abs(picture - own[..., :3]).max(2) > _UNLIKE) & (own[..., 3] > 0) & (drawn.alpha < 0.6)
    lacking = cv2.morphologyEx(lacking.view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), np.uint8)) > 0
    spacing = max(int(np.ceil(np.sqrt(lacking.sum() / _MOST_RAYS))), 2)
    chosen = np.s_[::spacing, ::spacing]
    rays = lifted(camera, np.ones(lacking.shape, np.float32))[chosen][lacking[chosen]] - camera.position
    colours, (near, far) = own[chosen][lacking[chosen], :3], np.percentile(projected(posed.centres, camera)[1], (1, 99))
    depths = np.linspace(max(1.3 * near - 0.3 * far, 0.5 * near), 1.3 * far - 0.3 * near, _DEPTHS)
    points = np.asarray(camera.position + depths[:, None, None] * rays, np.float32)
    found = _looked_up(points.reshape(-1, 3), sights, maps).reshape(len(sights), *points.shape[:2], 4)
    costs = (np.minimum(abs(found[..., :3] - colours).max(3) / (2 * _UNLIKE), 0.7) + 3 * (1 - found[..., 3])).mean(0)
    best, sure = costs.argmin(0), costs.min(0) < _MOST_COST
    widths = _SPLAT_PIXELS * spacing * depths[best] / camera.fx
    return points[best, range(len(rays))][sure], widths[sure], colours[sure]


def _looked_up(points: Floats, sights: Sequence[Sight], maps: Sequence[Floats]) -> Floats:
    """(cameras, points, 4)"""
    return np.array(
        [sampled(each, projected(points, sight.camera)[0]) for sight, each in zip(sights, maps, strict=True)]
    )
