"""Gives the moving mesh each later key's colours, for the morph to fade toward."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from PIL import Image

from ...contract.arrays import Floats
from ...contract.colour import to_display
from ..export.glb import Clip
from ..job import Job
from ..media.filling import spread
from ..media.meshes import BASE_COLOUR, Mesh, Part, face_normals
from ..media.triangles import rasterise
from .legs import Leg

_LEAST_SIDE, _LONGEST_SIDE = 512, 2048
_Paint = Callable[[Floats, Floats], Floats]  # linear colours for points with normals


def with_later_colours(clip: Clip, legs: Sequence[Leg], job: Job) -> Clip:
    """A part keeps the colours of the last key that it has reached."""
    parts, later = {part: part for part in clip.mesh.parts}, []
    for leg in job.steps(legs):
        mesh, back = leg.shape.mesh, leg.target_placement.inverse
        vertices, normals = leg.posed(leg.end.points, 1, 0)
        if leg.shape.flat:  # a picture's back faces away however it is bent
            normals = np.repeat([[0, 0, 1.0], [0, 0, -1.0]], len(vertices) // 2, 0)
        ends, normals = back(vertices), normals @ back.rotation.T
        for part, start, stop in zip(mesh.parts, mesh.starts, mesh.starts[1:], strict=False):
            paint = partial(_repainted, part, ends[start:stop], normals[start:stop], leg.target.colours_at)
            parts[part] = paint(f"{part.material.name} Key {leg.keys[1] + 1}") if leg.fit else part
        later.append(Mesh(tuple(parts.values())))
    return replace(clip, recoloured=tuple(later))


def _repainted(part: Part, ends: Floats, normals: Floats, paint: _Paint, name: str) -> Part:
    """In a texture if every face has a place of its own in one; else on its vertices."""
    material = replace(part.material, name=name, colour=(1, 1, 1, part.material.colour[3]))
    own = material.textures.get(BASE_COLOUR)
    if (uvs := part.texture_places) is not None and part.colours is None:
        size = np.array(own.size if own else (1024, 1024))
        size = (size * np.clip(size.max(), _LEAST_SIDE, _LONGEST_SIDE) / size.max()).astype(int).clip(1)
        flat = np.pad((uvs - np.floor(np.median(uvs, 0))) * size, [(0, 0), (0, 1)])
        raster, needed = rasterise(flat, part.faces, *size.tolist()), np.abs(face_normals(flat, part.faces)[:, 2]).sum()
        if raster.covered.sum() > max(0.9 * needed, 0.02 * size.prod()):
            texels = np.zeros((*raster.face.shape, 3), np.float32)
            texels[raster.covered] = paint(
                *(raster.blend(part.faces, each)[raster.covered] for each in (ends, normals))
            )
            image = Image.fromarray(
                (255 * to_display(spread(texels, raster.covered))).round().clip(0, 255).astype(np.uint8)
            )
            if own and own.has_transparency_data:
                image.putalpha(own.convert("RGBA").getchannel("A").resize(image.size))
            return replace(part, material=replace(material, textures=material.textures | {BASE_COLOUR: image}))
    # A vertex on a seam between two colours takes the one on its own faces' side.
    inward = np.zeros_like(ends)
    np.add.at(inward, part.faces, ends[part.faces].mean(1, keepdims=True) - ends[part.faces])
    inward /= 3 * np.bincount(part.faces.ravel(), minlength=len(ends)).clip(1)[:, None]
    plain = replace(material, textures={key: image for key, image in material.textures.items() if image is not own})
    return replace(part, material=plain, colours=paint(ends + inward, normals))
