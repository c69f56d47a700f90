"""What stands in for splats in an engine: a collider, a textured mesh and a panorama."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components

from ...contract.arrays import Floats, Ints
from ...contract.cameras import Camera
from ...contract.errors import InputError
from ...contract.export_request import ExportRequest
from ...contract.splats import Splats
from ..job import Job
from ..media.meshes import Material, Mesh, Part
from .fusion import FURTHEST, fuse
from .glb import Clip, write_clip
from .mosaic import textured
from .panorama import panorama
from .simplifying import simplified
from .viewpoints import viewpoints, widened

# The grid's cells a side, the views that are fused, and the pixels of a texture or panorama's long side.
_QUALITIES = {"draft": (96, 16, 2048), "standard": (176, 32, 4096), "high": (288, 64, 8192)}
_COLLIDER_TRIANGLES, _MESH_TRIANGLES = 6000, 80_000
_SMALLEST_PIECE = 0.002  # of the faces; smaller ones are haze, in which a player would stick
_NEAR_BIAS = 5.0  # at 4, triangles would be spent evenly over the picture
_WIDER = 1.15


def write_surroundings(
    paths: dict[str, Path],
    splats: Splats,
    cameras: list[Camera],
    origin: Floats,
    signs: Floats,
    request: ExportRequest,
    job: Job,
) -> None:
    """`paths` are by kind. The meshes are measured from `origin`, along axes of these signs."""
    cells, views, size = _QUALITIES[request.quality]
    if "panorama" in paths:
        with job.stage("Panorama"):
            eye = cameras[0].position if cameras else np.zeros(3)
            Image.fromarray(panorama(splats, eye, size, job.advance)).save(paths["panorama"], quality=92)
    if not (kinds := [kind for kind in ("collider", "mesh") if kind in paths]):
        return
    with job.stage("Surfaces"):
        eyes = [widened(each, _WIDER) for each in viewpoints(splats.centres, cameras, views, 3 * cells)]
        volume = fuse(splats, eyes, cells, job.advance)
        vertices, faces = volume.surface()
        reaches = volume.space.reach(vertices)
    for kind in kinds:
        with job.stage(kind.title()):
            if kind == "collider":
                near = faces[(reaches < 0.6 * FURTHEST)[faces].all(1)]
                count = min(request.triangles or _COLLIDER_TRIANGLES, _COLLIDER_TRIANGLES)
                part = Part(*_tidied(vertices, near, reaches, count, job), Material("Collider"))
            else:
                shape = _tidied(vertices, faces, reaches, request.triangles or _MESH_TRIANGLES, job)
                sharp = [widened(each, _WIDER) for each in viewpoints(splats.centres, cameras, views, size)]
                part = textured(*shape, splats, sharp, size, job.advance)
            mesh = Mesh((replace(part, vertices=(part.vertices - origin) * signs),))
            write_clip(paths[kind], Clip.still(mesh), paths[kind].stem)
            job.figures[f"{kind}_triangles"] = len(part.faces)


def _tidied(vertices: Floats, faces: Ints, reaches: Floats, count: int, job: Job) -> tuple[Floats, Ints]:
    """Without its crumbs, in at most `count` triangles, which are larger at greater `reaches` from the subject."""
    if not len(faces):
        raise InputError("The splats make no solid surface.", "Export them without meshes.")
    links = coo_matrix((np.ones(faces.size), (faces.ravel(), np.roll(faces, 1, 1).ravel())), (len(vertices),) * 2)
    pieces = connected_components(links, directed=False)[1][faces[:, 0]]
    sizes = np.bincount(pieces)
    faces = faces[sizes[pieces] >= min(_SMALLEST_PIECE * len(faces), sizes.max())]
    local, weights = (vertices - vertices.mean(0)) / np.ptp(vertices, axis=0).max(), reaches**-_NEAR_BIAS
    faces = simplified(
        local, 3, np.arange(len(vertices)), faces, count, weights, lambda done: job.advance(done / 2)
    ).faces
    used, faces = np.unique(faces, return_inverse=True)
    return vertices[used], faces.reshape(-1, 3)
