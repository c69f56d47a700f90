"""A mesh as a key: its proxy, and how the full mesh follows that."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from ....contract.arrays import Floats, Ints
from ....contract.colour import to_display
from ....presets.morph_qualities import MorphQuality
from ...export.glb import rest_normals
from ...media.meshes import Mesh, barycentric, face_normals, scattered
from ..deformation import Stance
from ..graph import Binding, bind, coarsen
from ..neighbours import Neighbours
from ..rotations import local_maps, turned, unit
from ..shape import Shape, View
from .pinches import Pinches
from .skins import Skin
from .surfaces import even_surface
from .views import Rendering, render_around

_MARKS = 200_000  # points by which the nearest face is found
_SKIN_POINTS = 5  # for each proxy point


@dataclass(frozen=True, eq=False)
class MeshShape(Shape):
    flat: ClassVar[bool] = False

    own: Skin  # at the proxy's points
    dense: Skin  # evenly spread, in random order
    cell: Ints  # each vertex's proxy point
    faces: Ints  # between proxy points; good for measuring a volume, though not always a clean surface
    renderings: list[Rendering]
    pinches: Pinches

    def views(self) -> Iterator[View]:
        for each in self.renderings:
            pixels, seen = each.sees(self.proxy.points)
            yield View(each.colours, np.isfinite(each.depth), pixels, seen * (self.normals @ each.toward).clip(0))

    def posed(self, stance: Stance, keep_volume: float) -> tuple[Floats, Floats]:
        weights, offsets = self._carriers
        maps = local_maps(self.proxy, stance.points, stance.scale * stance.rotations)
        vertices = weights @ stance.points + offsets @ maps.transpose(0, 2, 1).reshape(-1, 3)
        rotations = (weights @ stance.rotations.reshape(-1, 9)).reshape(-1, 3, 3)
        vertices += keep_volume * (self.pinches.eased(vertices, stance.scale) - vertices)
        return vertices, unit(turned(rotations, self._rest_normals))

    def colours_at(self, points: Floats, normals: Floats) -> Floats:
        face, _, marks = scattered(self.mesh.vertices, self.mesh.faces, _MARKS, 0)
        outward = unit(face_normals(self.mesh.vertices, self.mesh.faces))[face]
        lever = 0.01 * self.proxy.size
        face = face[Neighbours(np.c_[marks, lever * outward]).of(np.c_[points, lever * unit(normals)], slack=0.3)[1]]
        return self.mesh.colours_at(face, barycentric(self.mesh.vertices, self.mesh.faces[face], points))

    @cached_property
    def _rest_normals(self) -> Floats:
        return rest_normals(self.mesh)

    @cached_property
    def _carriers(self) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
        binding: Binding = bind(self.mesh.vertices, self.cell, self.proxy, 6)
        offsets = (self.mesh.vertices[:, None] - self.proxy.points[binding.index]) * binding.weights[..., None]
        columns = 3 * binding.index[..., None] + np.arange(3)
        spread = Binding(columns.reshape(len(columns), -1), offsets.reshape(len(columns), -1), 3 * binding.count)
        return binding.matrix, spread.matrix


def mesh_shape(name: str, mesh: Mesh, quality: MorphQuality, seed: int) -> MeshShape:
    surface = even_surface(mesh, 0.85 / np.sqrt(quality.proxy_points))
    coarse = coarsen(surface.graph, quality.proxy_points)
    proxy = replace(coarse.graph, points=surface.inward[coarse.chosen])
    renderings = render_around(mesh, proxy.points, proxy.size, quality.views, quality.view_patches)
    normals = face_normals(mesh.vertices, mesh.faces)

    face = surface.face_of[coarse.chosen]
    own = _skin(
        mesh, face, barycentric(mesh.vertices, mesh.faces[face], proxy.points), proxy.points, normals, renderings
    )
    dense = _skin(
        mesh, *scattered(mesh.vertices, mesh.faces, _SKIN_POINTS * quality.proxy_points, seed), normals, renderings
    )
    faces = coarse.cell[surface.faces]
    faces = faces[(faces != np.roll(faces, 1, 1)).all(1)]
    cell, pinches = coarse.cell[surface.point_of], Pinches.of(mesh, surface.point_of)
    return MeshShape(name, mesh, proxy, own.normals, own, dense, cell, faces, renderings, pinches)


def _skin(mesh: Mesh, face: Ints, within: Floats, points: Floats, normals: Floats, renderings: list[Rendering]) -> Skin:
    normals = unit(normals[face])
    facing = np.array([each.sees(points)[1] * (normals @ each.toward) for each in renderings])
    front, back = facing.clip(0).sum(0), (-facing).clip(0).sum(0)
    normals[back > 3 * front + 0.5] *= -1
    return Skin(points, normals, to_display(mesh.colours_at(face, within)))
