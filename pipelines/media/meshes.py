"""Textured triangle meshes, in glTF's axes (y up), and their reading from files."""

import logging
import warnings
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import SimpleMaterial

from ...contract.arrays import Floats, Ints
from ...contract.colour import to_linear
from ...contract.errors import InputError

MOST_TRIANGLES = 4_000_000
MOST_BYTES = 512 << 20
TEXTURES = ("baseColorTexture", "metallicRoughnessTexture", "normalTexture", "occlusionTexture", "emissiveTexture")
_FACTORS = ("metallicFactor", "roughnessFactor", "emissiveFactor", "alphaMode", "alphaCutoff", "doubleSided")
_BYTE_TO_LINEAR = to_linear(np.arange(256) / 255).astype(np.float32)

logging.getLogger("trimesh").setLevel(logging.CRITICAL)


@dataclass(frozen=True, eq=False)
class Material:
    """glTF's metallic-roughness material, under its own names."""

    name: str = "Material"
    colour: tuple[float, ...] = (1.0, 1.0, 1.0, 1.0)  # linear RGBA
    textures: dict[str, Image.Image] = field(default_factory=dict)
    factors: dict[str, Any] = field(default_factory=lambda: {"metallicFactor": 0.0, "roughnessFactor": 0.6})
    unlit: bool = False

    @cached_property
    def texels(self) -> Ints | None:
        image = self.textures.get("baseColorTexture")
        return None if image is None else np.asarray(image.convert("RGB"))


@dataclass(frozen=True, eq=False)
class Part:
    vertices: Floats  # (n, 3)
    faces: Ints  # (m, 3)
    material: Material = field(default_factory=Material)
    uvs: Floats | None = None  # (n, 2), from the texture's top left
    colours: Floats | None = None  # (n, 3), linear
    normals: Floats | None = None  # (n, 3), where the file gives its own

    def colours_at(self, face: Ints, within: Floats) -> Floats:
        """Linear base colours at barycentric places."""
        corners, texels = self.faces[face], self.material.texels
        colours = np.tile(np.asarray(self.material.colour[:3], np.float32), (len(face), 1))
        if self.colours is not None:
            colours *= np.einsum("nk,nkc->nc", within, self.colours[corners])
        if texels is not None and self.uvs is not None:
            size = np.array(texels.shape[1::-1])
            x, y = (np.floor(np.einsum("nk,nkc->nc", within, self.uvs[corners]) * size).astype(int) % size).T
            colours *= _BYTE_TO_LINEAR[texels[y, x]]
        return colours


@dataclass(frozen=True, eq=False)
class Mesh:
    parts: tuple[Part, ...]

    @cached_property
    def vertices(self) -> Floats:
        return np.concatenate([part.vertices for part in self.parts])

    @cached_property
    def starts(self) -> Ints:
        """Where each part's vertices begin, and the last one's end."""
        return np.cumsum([0, *(len(part.vertices) for part in self.parts)])

    @cached_property
    def faces(self) -> Ints:
        return np.concatenate([part.faces + start for part, start in zip(self.parts, self.starts, strict=False)])

    def colours_at(self, face: Ints, within: Floats) -> Floats:
        colours, first = np.zeros((len(face), 3), np.float32), 0
        for part in self.parts:
            here = np.flatnonzero((face >= first) & (face < first + len(part.faces)))
            colours[here] = part.colours_at(face[here] - first, within[here])
            first += len(part.faces)
        return colours


def face_normals(points: Floats, faces: Ints) -> Floats:
    """As long as each face is large."""
    first = points[faces[:, 0]]
    return np.cross(points[faces[:, 1]] - first, points[faces[:, 2]] - first) / 2


def vertex_normals(points: Floats, faces: Ints) -> Floats:
    normals = face_normals(points, faces).repeat(3, 0)
    sums = np.stack([np.bincount(faces.ravel(), axis, len(points)) for axis in normals.T], 1)
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.where(lengths > 0, sums / np.maximum(lengths, 1e-300), [0.0, 1.0, 0.0])


def scattered(points: Floats, faces: Ints, count: int, seed: int) -> tuple[Ints, Floats, Floats]:
    """Places spread evenly over a surface, in random order: their faces, barycentric weights and positions."""
    random, areas = np.random.default_rng(seed), np.linalg.norm(face_normals(points, faces), axis=1).cumsum(dtype=float)
    face = random.permutation(np.searchsorted(areas, (np.arange(count) + 0.5) / count * areas[-1]))
    within = random.dirichlet(np.ones(3), count)
    return face, within, np.einsum("nk,nkc->nc", within, points[faces[face]])


def read_mesh(path: Path) -> Mesh:
    """Every mesh in the file, where its nodes place it, with its vertices in the file's order."""
    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than {MOST_BYTES >> 20} MB.", "Decimate the mesh, or shrink its textures.")
    try:
        with warnings.catch_warnings(action="ignore"):
            scene: Any = trimesh.load_scene(path, path.suffix[1:].lower(), process=False)
            placed = [(scene.geometry[name], matrix) for matrix, name in map(scene.graph.get, _nodes(scene))]
            placed = [each for each in placed if isinstance(each[0], trimesh.Trimesh) and len(each[0].faces)]
            _check_count(path, sum(len(geometry.faces) for geometry, _ in placed))
            materials: dict[int, Material] = {}
            mesh = Mesh(tuple(_part(*each, materials, path.suffix.lower() == ".ply") for each in placed))
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each of trimesh's readers fails in its own way
        raise InputError(f"{path} is damaged, or not a mesh.", "Export it again as an uncompressed GLB.") from error
    if not mesh.parts:
        raise InputError(f"{path} holds no faces.", "Export a mesh, not points or curves.")
    if not np.isfinite(mesh.vertices).all():
        raise InputError(f"Some vertices of {path} have no finite position.", "Delete them, and export it again.")
    if not face_normals(mesh.vertices, mesh.faces).any():
        raise InputError(f"The faces of {path} have no area.", "Check its scale, and export it without compression.")
    return mesh


def _nodes(scene: Any) -> list[str]:
    order = {name: index for index, name in enumerate(scene.geometry)}
    return sorted(scene.graph.nodes_geometry, key=lambda node: order[scene.graph[node][1]])


def _check_count(path: Path, triangles: int) -> None:
    if triangles > MOST_TRIANGLES:
        raise InputError(f"{path} has {triangles:,} triangles.", f"Decimate it to {MOST_TRIANGLES:,} or fewer.")


def _part(geometry: Any, matrix: Floats, materials: dict[int, Material], display_colours: bool) -> Part:
    vertices, faces = trimesh.transform_points(geometry.vertices, matrix), np.array(geometry.faces, np.int64)
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise IndexError("a face names a vertex that is not there")
    if np.linalg.det(matrix) < 0:
        faces = faces[:, ::-1]
    normals = geometry._cache["vertex_normals"]  # the public property makes them up where the file has none
    if normals is not None:
        normals = normals @ np.linalg.pinv(matrix[:3, :3])
        lengths = np.linalg.norm(normals, axis=1, keepdims=True)
        normals = normals / lengths if (lengths > 0).all() else None
    visual, uvs, material = geometry.visual, None, Material()
    colours = visual.vertex_colors if visual.kind in ("vertex", "face") else None
    if isinstance(visual, TextureVisuals):
        colours = visual.vertex_attributes.get("color")
        if visual.uv is not None and len(visual.uv) == len(vertices):
            uvs = np.nan_to_num(visual.uv[:, :2] * [1, -1] + [0, 1])
        if id(visual.material) not in materials:
            materials[id(visual.material)] = _material(visual.material)
        material = materials[id(visual.material)]
    if colours is not None:
        colours = colours[:, :3] / (np.iinfo(colours.dtype).max if colours.dtype.kind in "iu" else 1)
        colours = to_linear(colours) if display_colours else colours
    return Part(np.asarray(vertices, float), faces, material, uvs, colours, normals)


def _material(source: Any) -> Material:
    if isinstance(source, SimpleMaterial):  # OBJ and PLY
        # trimesh stands a 2 x 2 grey image in for a texture that is missing.
        textured = source.image is not None and source.image.size != (2, 2)
        colour = (1.0, 1.0, 1.0, 1.0) if textured else tuple((source.diffuse / 255).tolist())
        textures: dict[str, Any] = {"baseColorTexture": source.image} if textured else {}
        material = Material(source.name or "Material", colour, textures)
    else:
        colour = (1.0,) * 4 if source.baseColorFactor is None else tuple((source.baseColorFactor / 255).tolist())
        textures = {name: image for name in TEXTURES if (image := getattr(source, name)) is not None}
        factors = {
            name: np.asarray(value).tolist() for name in _FACTORS if (value := getattr(source, name)) is not None
        }
        material = Material(source.name or "Material", colour, textures, factors)
    for image in material.textures.values():
        image.load()
    return material
