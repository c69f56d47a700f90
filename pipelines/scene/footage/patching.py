"""Closes the holes that a camera finds just off its path, with soft splats that continue what lies around them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from ....contract.arrays import Floats
from ....contract.cameras import Camera
from ....contract.splats import Splats
from ...media.filling import spread
from ...splats.render import render
from ...splats.room import Room
from .capture import lifted
from .room import SWINGS, swung
from .seeding import round_splats
from .surfaces import Surface, pushed_back, votes

_SIZE = 96  # pixels along the long side of a look for holes
_STRIDE = 2  # of those pixels, from one patch to the next
_WIDENING = 1.25
_STATIONS, _WITNESSES = 14, 48
_SOLID = 0.93  # alpha
_WIDTH, _EDGE = 0.7, 3  # a scale, in strides; and where a patch ends, in scales
_BEHIND = 1.6  # times the depth of what lies around


def patches(
    splats: Splats,
    path: Sequence[Camera],
    cameras: Sequence[Camera],
    room: Room,
    most: int,
    advance: Callable[[float], None],
) -> Splats:
    """They lie behind, or out of sight of, all that the `cameras` show."""
    stations = [path[at] for at in np.unique(np.linspace(0, len(path) - 1, _STATIONS).round().astype(int))]
    plain = replace(splats, harmonics=splats.harmonics[:, :0])
    found, depths = plain[:0], [_subject_depth(plain, camera) for camera in stations]
    surfaces = [_surface_of(plain, camera) for camera in cameras[:: len(cameras) // _WITNESSES + 1]]
    looks = [
        swung(_widened(camera), depth, swing)
        for swing in SWINGS[::-1]
        for camera, depth in zip(stations, depths, strict=True)
    ]
    for done, camera in enumerate(looks):
        advance(done / len(looks))
        found = Splats.joined([found, _patches_for(camera, plain, found, surfaces, room)])
    found = found[:most]
    return replace(found, harmonics=np.zeros((len(found), *splats.harmonics.shape[1:]), np.float32))


def _small(camera: Camera, long_side: int) -> Camera:
    scale = long_side / max(camera.width, camera.height)
    return camera.resized(round(camera.width * scale), round(camera.height * scale))


def _surface_of(splats: Splats, camera: Camera) -> Surface:
    drawn = render(splats, _small(camera, 2 * _SIZE))
    return Surface(camera, drawn.nearness, drawn.alpha)


def _subject_depth(splats: Splats, camera: Camera) -> float:
    return 1 / max(float(np.percentile(render(splats[::4], _small(camera, 48)).nearness, 75)), 1e-3)


def _widened(camera: Camera) -> Camera:
    small = _small(camera, _SIZE)
    return replace(small, fx=small.fx / _WIDENING, fy=small.fy / _WIDENING)


def _patches_for(camera: Camera, splats: Splats, earlier: Splats, surfaces: Sequence[Surface], room: Room) -> Splats:
    # At twice the size, since a renderer widens specks to a pixel, which hides small holes.
    large = camera.resized(2 * camera.width, 2 * camera.height)
    front, back = render(splats, large), render(earlier, large)
    light = 1 - front.alpha
    alpha, colours = front.alpha + light * back.alpha, front.colours + light[..., None] * back.colours
    nearness = front.nearness * front.alpha + light * back.nearness * back.alpha
    size = camera.width // _STRIDE, camera.height // _STRIDE
    open_ = cv2.resize((alpha < _SOLID).astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.1
    alpha, seen = (
        cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (alpha, np.dstack([colours, nearness]))
    )
    if not open_.any() or alpha.max() < 0.5:
        return earlier[:0]
    colours, nearness = _background(seen / np.maximum(alpha, 1e-3)[..., None], alpha >= 0.5)
    depths = _BEHIND / nearness[open_, None]
    rays, width = lifted(camera, np.ones_like(nearness))[open_] - camera.position, _WIDTH * _STRIDE / camera.fx
    # A patch under the ground must not stick out of it, so it is its upper edge that is tried.
    tops = camera.position + depths * (rays - (0, _EDGE * width, 0))
    tops, moves = pushed_back(tops.astype(np.float32), camera.position, surfaces, room)
    points = camera.position + depths * moves[:, None] * rays
    widths = np.minimum(width * depths[:, 0] * moves, room.widest(points))
    hidden = (votes(tops, surfaces)[1] + votes(points, surfaces)[1] == 0) & ~room.holds(points)
    return round_splats(points, widths, colours[open_].clip(0, 1), 0.95)[hidden]


def _background(seen: Floats, known: Floats) -> tuple[Floats, Floats]:
    """Colour and nearness everywhere, taken from the further side of each edge: holes open behind things."""
    furthest = cv2.erode(np.where(known, seen[..., 3], 1e6).astype(np.float32), np.ones((5, 5), np.uint8))
    filled = spread(seen, known & (seen[..., 3] <= 1.3 * furthest))
    return filled[..., :3], np.maximum(filled[..., 3], 1e-3)
