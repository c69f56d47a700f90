"""A closed, textured body from a cut-out: each layer's sheet, blown up to both sides."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import igl
import numpy as np

from ....contract.arrays import Floats, Ints, Mask
from ....contract.errors import InputError
from ....presets.morph_qualities import MorphQuality
from ...export.glb import FrontCamera
from ...media.filling import spread
from ...media.meshes import BASE_COLOUR, Material, Mesh, Part, area, face_normals, vertex_normals
from ...media.triangles import rasterise
from ...models.networks import PATCH
from ..deformation import Stance
from ..graph import joined, link_parts, surface_graph
from ..neighbours import Neighbours
from ..rotations import unit
from ..shape import Shape, View
from .cutout import HEIGHT, Cutout
from .depths import clearance
from .layers import Layer
from .sheets import sampled, triangulate
from .textures import paint

_FORESHORTENING = 0.12  # a smaller change of apparent size comes from the pose, and only the rest from growing


@dataclass(frozen=True, eq=False)
class PictureShape(Shape):
    """The proxy is the flat sheet. The mesh is the sheet's points twice: the front's, then the back's."""

    flat: ClassVar[bool] = True

    cutout: Cutout
    faces: Ints  # of the sheet
    rim: Mask
    shown: Mask  # the points that no nearer layer hides
    middles: Floats  # z, halfway from front to back
    heights: Floats  # half the thickness
    relief: Floats  # a map of the working crop's size
    patches: int

    def views(self) -> Iterator[View]:
        crop = self.cutout.crop(self.cutout.zoom_for(self.patches * PATCH**2, 56 * PATCH), PATCH, PATCH)
        yield View(crop.on_grey, crop.mask, crop.window.to_pixels(self.proxy.points), self.shown.astype(float))

    def posed(self, stance: Stance, keep_volume: float) -> tuple[Floats, Floats]:
        """What covers less of the picture than it did has turned into depth, and so grows thicker."""
        points = stance.points
        areas = np.bincount(self.faces.ravel(), np.abs(face_normals(points, self.faces)[:, 2]).repeat(3) / 3)
        rest, now = self.proxy.smoothed(np.c_[self.proxy.areas, areas], 40).T
        growth = np.log(areas.sum() / self.proxy.areas.sum()) / 2
        scale = np.exp(growth - np.clip(growth, -_FORESHORTENING, _FORESHORTENING))
        middles = scale * self.middles + stance.depths
        heights = scale * self.heights * (np.exp(2 * growth) * rest / now).clip(0.6, 1.6) ** (keep_volume / 2)
        trials = np.array([0.6, 0.8, 1.0, 1.25, 1.6])
        surfaces = [area(_both_sides(points, middles, heights * trial), self.mesh.faces) for trial in trials]
        heights *= np.interp(scale**2 * area(self.mesh.vertices, self.mesh.faces), surfaces, trials) ** keep_volume
        vertices = _both_sides(points, middles, heights)
        return vertices, _normals(vertices, self.mesh.faces, self.rim)

    def colours_at(self, points: Floats, normals: Floats) -> Floats:
        """As a camera in front sees it; or one behind, for a point that faces away."""
        colours, (height, width) = np.zeros((len(points), 3), np.float32), self.cutout.alpha.shape
        pixels, window = self.cutout.window.to_pixels(points), self.cutout.window
        for side in (1, -1):
            screen = np.c_[window.to_pixels(self.mesh.vertices), -side * self.mesh.vertices[:, 2]]
            raster, seen = rasterise(screen, self.mesh.faces, width, height), np.zeros((height, width, 3), np.float32)
            seen[raster.covered] = self.mesh.colours_at(raster.face[raster.covered], raster.within[raster.covered])
            facing = side * normals[:, 2] >= 0
            colours[facing] = sampled(spread(seen, raster.covered), pixels[facing])
        return colours

    def relief_at(self, points: Floats) -> Floats:
        return sampled(self.relief, self.cutout.working.window.to_pixels(points))

    def located(self, place: Floats) -> Floats:
        return self.cutout.window.to_world(place[None] * self.cutout.alpha.shape[::-1])[0]

    def nearest(self, point: Floats) -> int:
        return int(np.where(self.shown, np.linalg.norm(self.proxy.points - point, axis=1), np.inf).argmin())

    @property
    def camera(self) -> FrontCamera:
        return FrontCamera((0, HEIGHT / 2, 2 * HEIGHT), -2 * self.cutout.window.left, HEIGHT)

    @cached_property
    def outward(self) -> Floats:
        """(n, 3): the outline's normals, and zero within it."""
        points, edges = self.proxy.points, np.asarray(igl.boundary_facets(self.faces)[0])
        sums = np.zeros_like(points)
        np.add.at(sums, edges, np.cross(points[edges[:, 1]] - points[edges[:, 0]], [0, 0, 1])[:, None])
        return unit(sums)


def inflate(name: str, cutout: Cutout, layers: list[Layer], relief: Floats, quality: MorphQuality) -> PictureShape:
    crop = cutout.working
    spacing = float(np.sqrt(crop.mask.sum() / (0.4 * quality.proxy_points)))
    made = [(layer, sheet) for layer in layers if (sheet := triangulate(layer.alpha, spacing))]
    if not made:
        raise InputError(f"The subject of {name} is too thin to give a body.", "Crop the picture closer, or mask it.")
    layers, sheets = [layer for layer, _ in made], [sheet for _, sheet in made]
    starts = np.cumsum([0, *(len(sheet.pixels) for sheet in sheets)])
    places = [crop.window.to_world(sheet.pixels) for sheet in sheets]
    faces = np.concatenate([sheet.faces + start for sheet, start in zip(sheets, starts, strict=False)])
    rim, heights = np.concatenate([s.rim for s in sheets]), np.concatenate([s.heights for s in sheets])
    shown = np.concatenate([sampled((crop.mask & ~layer.shown) * 1.0, sheet.pixels) < 0.5 for layer, sheet in made])

    proxy = surface_graph(np.concatenate(places), faces)
    for (layer, sheet), start in zip(made[1:], starts[1:], strict=False):
        joint = np.flatnonzero(sampled(layer.joint * 1.0, sheet.pixels) > 0.5)
        under = Neighbours(sheets[0].pixels).of(sheet.pixels[joint], 2)[1]
        proxy = joined(proxy, np.c_[(joint + start).repeat(2), under.ravel()], loose=False)
    proxy = link_parts(proxy, spacing * crop.window.step)

    middles, heights = sampled(relief, np.concatenate([sheet.pixels for sheet in sheets])), heights * crop.window.step
    for (layer, sheet), start in zip(made[1:], starts[1:], strict=False):
        own, over = np.zeros((2, len(rim)), bool)
        own[start : start + len(sheet.pixels)] = True
        over[own] = sampled(layer.joint * 1.0, sheet.pixels) == 0
        middles += clearance(proxy, faces, middles, heights, own, over, 1 if layer.in_front else -1)
    image, front, back = paint(cutout, layers, places)
    vertices, closed = _both_sides(proxy.points, middles, heights), np.r_[faces, faces[:, ::-1] + len(rim)]
    material = Material("Picture", textures={BASE_COLOUR: image}, unlit=True)
    mesh = Mesh((Part(vertices, closed, material, np.r_[front, back], normals=_normals(vertices, closed, rim)),))
    facing = np.tile([0.0, 0.0, 1.0], (len(rim), 1))
    return PictureShape(
        name, mesh, proxy, facing, cutout, faces, rim, shown, middles, heights, relief, quality.picture_patches
    )


def _both_sides(points: Floats, middles: Floats, heights: Floats) -> Floats:
    return np.c_[np.tile(points[:, :2], (2, 1)), np.r_[middles + heights, middles - heights]]


def _normals(vertices: Floats, faces: Ints, rim: Mask) -> Floats:
    """Smooth across the seam between front and back."""
    sides = vertex_normals(vertices, faces).reshape(2, -1, 3)
    seam = sides[:, rim].sum(0)
    sides[:, rim] = np.where(seam.any(1, keepdims=True), unit(seam), sides[0, rim])
    return sides.reshape(-1, 3)
