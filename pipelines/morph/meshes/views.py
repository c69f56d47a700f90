"""Lit orthographic pictures of a mesh from all round."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from ....contract.arrays import Floats, Mask
from ....contract.colour import to_display
from ...media.meshes import Mesh, face_normals
from ...media.triangles import rasterise
from ...models.networks import PATCH
from ..rotations import unit

_ELEVATION = 25  # degrees, above and below by turns
_LONGEST = 40  # patches, along a view's side


@dataclass(frozen=True, eq=False)
class Rendering:
    matrix: Floats  # points times this, plus `shift`, are (x, y, depth) in pixels
    shift: Floats
    colours: Floats
    depth: Floats

    @property
    def toward(self) -> Floats:
        """From the mesh to the camera."""
        return -unit(self.matrix[:, 2])

    def sees(self, points: Floats) -> tuple[Floats, Mask]:
        """Where points fall, and whether nothing hides them."""
        screen = points @ self.matrix + self.shift
        x, y = screen[:, :2].clip(0, np.array(self.depth.shape[::-1]) - 1).astype(int).T
        return screen[:, :2], screen[:, 2] < self.depth[y, x] + 2.5


def render_around(mesh: Mesh, outline: Floats, size: float, count: int, patches: int) -> list[Rendering]:
    """`outline` is any points that span the mesh, and `size` the root of its area."""
    zoom = PATCH * min(np.sqrt(5 * patches) / size, _LONGEST / np.linalg.norm(np.ptp(outline, axis=0)))
    angles = [[360 * (number + 0.5) / count, _ELEVATION * (-1) ** number] for number in range(count)]
    turns = Rotation.from_euler("yx", angles, degrees=True).as_matrix()
    return [_render(mesh, outline, zoom * turn.T * [1, -1, -1]) for turn in turns]


def _render(mesh: Mesh, outline: Floats, matrix: Floats) -> Rendering:
    low, high = (outline @ matrix).min(0), (outline @ matrix).max(0)
    width, height = (PATCH * (np.ceil((high - low)[:2] / PATCH) + 2)).astype(int)
    shift = np.array([width / 2, height / 2, 0]) - (low + high) / 2
    screen = mesh.vertices @ matrix + shift
    raster = rasterise(screen, mesh.faces, int(width), int(height))
    face = raster.face[raster.covered]
    normals = unit(face_normals(screen, mesh.faces[face]))
    light = 0.15 + 0.65 * (normals * np.sign(normals[:, 2:]) @ [0.0, 0.5, 0.866]).clip(0)
    colours = np.ones((height, width, 3), np.float32)
    colours[raster.covered] = to_display(mesh.colours_at(face, raster.within[raster.covered]) * light[:, None])
    return Rendering(matrix, shift, colours, raster.depth)
