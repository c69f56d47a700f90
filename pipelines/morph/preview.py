"""Draws meshes: the frames of a morph's preview."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

from ...contract.arrays import Bytes, Floats
from ...contract.colour import to_display
from ...contract.results import FRAME_RATE
from ..export.glb import Clip, between
from ..media.meshes import face_normals
from ..media.triangles import rasterise
from .rotations import unit

_SIZE = 360
_BACKDROP = 56


def preview_frames(clip: Clip) -> Iterator[Bytes]:
    """From the front or the widest side, and beside that from further round, where the depth shows."""
    wide = np.ptp(clip.mesh.vertices, axis=0)
    first = 0 if clip.camera else -70 if wide[2] > 1.3 * wide[0] else -20
    views = [_framing(clip, first), _framing(clip, first + 40)]
    for time in np.linspace(0, clip.times[-1], round(clip.times[-1] * FRAME_RATE) + 1):
        vertices = clip.at(time)
        lit = [not clip.camera, True]
        yield np.hstack(
            [_draw(clip, time, vertices @ m + shift, each) for (m, shift), each in zip(views, lit, strict=True)]
        )


def _framing(clip: Clip, degrees: float) -> tuple[Floats, Floats]:
    turn = Rotation.from_euler("y", degrees, degrees=True).as_matrix().T * [1, -1, -1]
    corners = np.concatenate([pose.vertices[:: len(pose.vertices) // 5000 + 1] for pose in clip.poses]) @ turn
    low, high = corners.min(0), corners.max(0)
    zoom = 0.9 * _SIZE / (high - low)[:2].max()
    return turn * zoom, np.array([_SIZE / 2, _SIZE / 2, 0]) - zoom * (low + high) / 2


def _draw(clip: Clip, time: float, screen: Floats, lit: bool) -> Bytes:
    raster = rasterise(screen, clip.mesh.faces, _SIZE, _SIZE)
    face, within = raster.face[raster.covered], raster.within[raster.covered]
    if clip.recoloured:
        before, after, share = between(clip.key_times, time)
        meshes = [clip.mesh, *clip.recoloured]
        colours = (1 - share) * meshes[before].colours_at(face, within) + share * meshes[after].colours_at(face, within)
    else:
        colours = clip.mesh.colours_at(face, within)
    if lit:
        colours *= 0.3 + 0.7 * np.abs(unit(face_normals(screen, clip.mesh.faces[face])) @ [0.3, 0.4, 0.866])[:, None]
    frame = np.full((_SIZE, _SIZE, 3), _BACKDROP, np.uint8)
    frame[raster.covered] = (255 * to_display(colours)).round().clip(0, 255)
    return frame
