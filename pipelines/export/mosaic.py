"""Textures a scene's mesh with a mosaic of a few renders of its splats. Each face lies in the one that sees it best."""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image

from ...contract.arrays import Bytes, Floats, Ints
from ...contract.cameras import Camera
from ...contract.splats import Splats
from ..media.filling import spread
from ..media.meshes import BASE_COLOUR, Material, Part
from ..media.triangles import rasterise
from ..splats.render import render

_MOST_TILES = 16
_ENOUGH = 0.004  # of the faces: a view that would add fewer is not worth a tile
_LOYALTY = 0.8  # a later view must show a face this much larger to take it, so that seams are few
_HIDDEN = 1e-4  # what a view counts for a face that lies in its frame but cannot be seen
_TEST_SIZE = 512


def textured(
    vertices: Floats, faces: Ints, splats: Splats, cameras: list[Camera], size: int, advance: Callable[[float], None]
) -> Part:
    """Faces that no chosen view has in its frame are left out."""
    sights = np.array([_sight(vertices, faces, camera) for camera in cameras])
    chosen = _covering(sights > 0)
    merits = (
        np.where(sights > 0, sights, -_HIDDEN * sights)[chosen] * _LOYALTY ** np.arange(len(chosen))[:, None] ** 0.5
    )
    faces, tiles = faces[merits.max(0) > 0], merits.argmax(0)[merits.max(0) > 0]
    across, first = int(np.ceil(len(chosen) ** 0.5)), cameras[0]
    zoom = min(size / across / max(first.width, first.height), 1.25)
    width, height = (max(4 * round(zoom * side / 4), 16) for side in (first.width, first.height))
    atlas = np.zeros((-(-len(chosen) // across) * height, across * width, 3), np.uint8)
    used, corners = np.unique(faces + len(vertices) * tiles[:, None], return_inverse=True)
    uvs = np.zeros((len(used), 2))
    for tile, index in enumerate(chosen):
        advance(0.5 + 0.5 * tile / len(chosen))
        camera, (top, left) = cameras[index].resized(width, height), np.multiply(divmod(tile, across), (height, width))
        atlas[top : top + height, left : left + width] = _tile(vertices, faces[tiles == tile], splats, camera)
        own = used // len(vertices) == tile
        pixels = _pixels(_projected(vertices[used[own] % len(vertices)], camera))
        uvs[own] = (pixels.clip(0.5, (width - 0.5, height - 0.5)) + np.array([left, top])) / atlas.shape[1::-1]
    image = Image.fromarray(atlas)
    image.format = "JPEG"
    material = Material("Scene", textures={BASE_COLOUR: image}, unlit=True)
    return Part(vertices[used % len(vertices)], corners.reshape(-1, 3), material, uvs)


def _projected(points: Floats, camera: Camera) -> Floats:
    """Pixels times depth, and depth."""
    x, y, z = (points @ camera.world_to_camera[:3, :3].T + camera.world_to_camera[:3, 3]).T
    return np.c_[camera.fx * x + camera.cx * z, camera.fy * y + camera.cy * z, z]


def _pixels(projected: Floats) -> Floats:
    return projected[..., :2] / np.maximum(projected[..., 2:], 1e-9)


def _sight(vertices: Floats, faces: Ints, camera: Camera) -> Floats:
    """Each face's share of the picture; negative if it is hidden, and zero if it is not in the frame."""
    camera = camera.resized(_TEST_SIZE, _TEST_SIZE)
    projected = _projected(vertices, camera)
    a, b, c = corners = _pixels(projected)[faces.T]
    framed = (abs(corners - _TEST_SIZE / 2) < 0.51 * _TEST_SIZE).all((0, 2)) & (projected[faces, 2] > 0).all(1)
    areas = (c - a)[:, 0] * (b - a)[:, 1] - (c - a)[:, 1] * (b - a)[:, 0]
    middles = projected[faces].mean(1)
    column, row = _pixels(middles).clip(0, _TEST_SIZE - 1).astype(int).T
    depth = cv2.dilate(rasterise(projected, faces, _TEST_SIZE, _TEST_SIZE, True).depth, np.ones((2, 2), np.uint8))
    shown = (areas > 0) & (middles[:, 2] < 1.03 * depth[row, column])
    return framed * np.where(shown, areas, -abs(areas))


def _covering(seen: np.ndarray) -> list[int]:
    """The first view, and then each time the one that sees most of what is left."""
    chosen, left = [0], ~seen[0]
    while len(chosen) < _MOST_TILES and (gains := (seen & left).sum(1)).max() > _ENOUGH * len(left):
        chosen.append(int(gains.argmax()))
        left &= ~seen[chosen[-1]]
    return chosen


def _tile(vertices: Floats, faces: Ints, splats: Splats, camera: Camera) -> Bytes:
    """The render, without its perspective inside each face: an engine lays a texture evenly over a triangle."""
    drawn = render(splats, camera)
    colours = spread(drawn.colours / np.maximum(drawn.alpha, 1e-3)[..., None], drawn.alpha > 0.3)
    projected = _projected(vertices, camera)
    raster = rasterise(np.c_[_pixels(projected), projected[:, 2]], faces, camera.width, camera.height)
    own = np.dstack(np.indices((camera.height, camera.width), np.float32)[::-1])
    places = np.where(raster.covered[..., None], _pixels(raster.blend(faces, projected)) - 0.5, own)
    colours = cv2.remap(colours, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    return (255 * colours.clip(0, 1) + 0.5).astype(np.uint8)
