"""Textures a scene's mesh from renders of its splats. The texture is a mosaic of views; a face lies in its best one."""

from collections.abc import Callable

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import map_coordinates

from ...contract.arrays import Bytes, Floats, Ints
from ...contract.cameras import Camera
from ...contract.splats import Splats
from ..media.filling import spread
from ..media.meshes import BASE_COLOUR, Material, Part
from ..media.triangles import rasterise
from ..splats.render import render
from ..threads import side_by_side

_MOST_TILES = 16
_ENOUGH = 0.004  # of the faces: a view that would add fewer is not worth a tile
_LOYALTY = 0.8  # a later view must show a face this much larger to take it, so that seams are few
_HIDDEN = 1e-4  # what a view counts for a face that lies in its frame but cannot be seen
_FIRST_SAY = 3.0  # the first camera saw the artist's own picture
_THICKNESS = 0.03  # of its depth: how far behind what a view shows a place may lie, and still count as shown
_STEP = 0.15  # the same behind anything within the fringe
_FRINGE = 0.012  # of a view's width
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
    says = [_FIRST_SAY, *[1.0] * (len(chosen) - 1)]
    eyes = [cameras[index].resized(width, height) for index in chosen]
    witnesses = [_Witness(vertices, faces, splats, *each) for each in zip(eyes, says, strict=True)]
    for tile, camera in enumerate(eyes):
        advance(0.5 + 0.5 * tile / len(chosen))
        top, left = np.multiply(divmod(tile, across), (height, width))
        atlas[top : top + height, left : left + width] = _tile(vertices, faces[tiles == tile], camera, witnesses)
        own = used // len(vertices) == tile
        pixels = _pixels(camera.projected(vertices[used[own] % len(vertices)]))
        uvs[own] = (pixels.clip(0.5, (width - 0.5, height - 0.5)) + np.array([left, top])) / atlas.shape[1::-1]
    image = Image.fromarray(atlas)
    image.format = "JPEG"
    material = Material("Scene", textures={BASE_COLOUR: image}, unlit=True)
    return Part(vertices[used % len(vertices)], corners.reshape(-1, 3), material, uvs)


def _pixels(projected: Floats) -> Floats:
    return projected[..., :2] / np.maximum(projected[..., 2:], 1e-9)


def _sight(vertices: Floats, faces: Ints, camera: Camera) -> Floats:
    """Each face's share of the picture; negative if it is hidden, and zero if it is not in the frame."""
    camera = camera.resized(_TEST_SIZE, _TEST_SIZE)
    projected = camera.projected(vertices)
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


class _Witness:
    """One render, and which places of the mesh it shows."""

    def __init__(self, vertices: Floats, faces: Ints, splats: Splats, camera: Camera, say: float) -> None:
        drawn, self.camera = render(splats, camera), camera
        fading = [np.hanning(side + 2)[1:-1].astype(np.float32) for side in (camera.height, camera.width)]
        weights = say * np.outer(*fading) * drawn.alpha.clip(1e-3, 1)
        self._planes = [*cv2.split(drawn.colours / np.maximum(drawn.alpha, 1e-3)[..., None]), weights]
        self._depth = rasterise(camera.projected(vertices), faces, camera.width, camera.height, True).depth
        fringe = np.ones((2 * round(_FRINGE * max(camera.width, camera.height)) + 1,) * 2, np.uint8)
        self._clear_to = cv2.erode(self._depth, fringe)  # soft splats would print an outline on what is behind it

    def shows(self, places: Floats) -> tuple[Ints, Floats]:
        """Which of the places lie in its frame, and their weighted colours and weights."""
        projected = self.camera.projected(places).astype(np.float32)
        (u, v), depth = _pixels(projected).T, projected[:, 2]
        inside = np.flatnonzero((depth > 0) & (u > 0) & (u < self.camera.width) & (v > 0) & (v < self.camera.height))
        u, v, depth = u[inside], v[inside], depth[inside]
        found = np.stack(
            [map_coordinates(each, (v - 0.5, u - 0.5), order=1, mode="nearest") for each in self._planes], 1
        )
        pixel = v.astype(int), u.astype(int)
        hidden = (depth / self._depth[pixel] - 1).clip(0) / _THICKNESS
        doubt = (depth / self._clear_to[pixel] - 1).clip(0) / _STEP
        trust = (np.exp(-(hidden**2)) + _HIDDEN**2) * (np.exp(-(doubt**2)) + _HIDDEN)
        weights = found[:, 3].astype(float) ** 2 * depth**-4.0 * trust
        return inside, np.c_[found[:, :3], np.ones(len(inside))] * weights[:, None]


def _tile(vertices: Floats, faces: Ints, camera: Camera, witnesses: list[_Witness]) -> Bytes:
    """Laid evenly over each face, as an engine will. The renders are blended, or their seams would show."""
    projected = camera.projected(vertices)
    raster = rasterise(np.c_[_pixels(projected), projected[:, 2]], faces, camera.width, camera.height)
    places = raster.blend(faces, vertices)[raster.covered]
    sums = np.zeros((len(places), 4))
    for inside, shown in side_by_side(lambda witness: witness.shows(places), witnesses):
        sums[inside] += shown
    colours = np.zeros((camera.height, camera.width, 3), np.float32)
    colours[raster.covered] = sums[:, :3] / np.maximum(sums[:, 3:], 1e-300)
    return (255 * spread(colours, raster.covered).clip(0, 1) + 0.5).astype(np.uint8)
