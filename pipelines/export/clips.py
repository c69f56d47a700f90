"""Reads a morph from glTF, and brings it within a budget of triangles."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...contract.arrays import Floats, Ints
from ...contract.errors import InputError
from ..media.gltf import GltfFile, part_of
from ..media.mesh_files import checked, reading_mesh
from ..media.meshes import Mesh, Part
from .glb import Clip, Pose, rest_normals

_MOTION_VALUES = 6  # of each vertex's motion, the main ones steer the simplifying
_TEXTURE_WEIGHT = 0.7  # a texture's width, against the mesh's size


def read_clip(path: Path) -> Clip:
    """The file's one animation of one mesh's morph targets."""
    with reading_mesh(path):
        file = GltfFile(path)
        node, sampler = _animation(file, path)
        own = [primitive for at, primitive in file.shown_surfaces() if at == node]
        count, about = len(own[0]["targets"]), file.item("meshes", file.item("nodes", node)["mesh"]).get("extras", {})
        meshes = [
            Mesh(tuple(checked(part_of(file, node, each, weights)) for each in own))
            for weights in np.eye(count + 1)[:, 1:]
        ]
        names = ["Basis", *about.get("targetNames", (f"Target {number + 1}" for number in range(count)))]
        poses = [Pose(str(name), each.vertices, rest_normals(each)) for name, each in zip(names, meshes, strict=True)]
        times = file.array(sampler["input"])[:, 0].astype(float)
        weights = file.array(sampler["output"]).reshape(len(times), count)
        if not all(np.isfinite(each).all() for each in (times, weights, *(pose.vertices for pose in poses))):
            raise ValueError("it holds values that are not numbers")
        keys = tuple(file.item("nodes", node).get("extras", {}).get("key_times", ()))
        return Clip(meshes[0], tuple(poses), times - times[0], np.c_[1 - weights.sum(1), weights], keys)


def _animation(file: GltfFile, path: Path) -> tuple[int, dict[str, Any]]:
    channels = [(each, channel) for each in file.tree.get("animations", []) for channel in each["channels"]]
    nodes = {node for node, _ in file.shown_surfaces()}
    if len(channels) == len(nodes) == 1 and channels[0][1]["target"]["path"] == "weights":
        sampler = channels[0][0]["samplers"][channels[0][1]["sampler"]]
        if sampler.get("interpolation", "LINEAR") == "LINEAR" and file.item("accessors", sampler["input"])["count"] > 1:
            return nodes.pop(), sampler
    raise InputError(
        f"{path} is not one mesh with one linear clip of morph targets.", "Export it from Blender's panel."
    )


def within_budget(clip: Clip, triangles: int, advance: Callable[[float], None]) -> Clip:
    from .simplifying import simplified

    mesh, rest = clip.mesh, clip.poses[0].vertices
    size = np.ptp(rest, axis=0).max()
    tracks = np.hstack([pose.vertices for pose in clip.poses]) / size
    corners, parts = _alike(tracks), np.repeat(range(len(mesh.parts)), np.diff(mesh.starts))
    uvs = np.concatenate([np.zeros((len(each.vertices), 2)) if each.uvs is None else each.uvs for each in mesh.parts])
    faces = _alike(np.c_[corners, parts, uvs])[mesh.faces]  # a crease alone does not hold triangles back
    moves = (tracks[:, 3:] - np.tile(tracks[:, :3], len(clip.poses) - 1)) / (len(clip.poses) - 1) ** 0.5
    moves -= moves.mean(0)
    main = np.linalg.eigh(moves.T @ moves)[1][:, -_MOTION_VALUES:]
    shape = np.c_[tracks[:, :3] - tracks[:, :3].mean(0), 2 * moves @ main]
    values = np.c_[shape, _TEXTURE_WEIGHT * uvs]
    made = simplified(values, shape.shape[1], corners, faces, triangles, np.ones(len(rest)), advance)
    used = np.unique(made.faces)
    poses = tuple(
        Pose(pose.name, pose.vertices[made.places[used]], _merged_normals(pose.normals, mesh.faces, faces)[used])
        for pose in clip.poses
    )
    kept = []
    for index, part in enumerate(mesh.parts):
        own, own_faces = parts[used] == index, made.faces[parts[made.faces[:, 0]] == index]
        if len(own_faces):
            part = _subset(part, used[own] - mesh.starts[index], np.searchsorted(used[own], own_faces))
            kept.append(replace(part, vertices=poses[0].vertices[own], normals=poses[0].normals[own]))
    return replace(clip, mesh=Mesh(tuple(kept)), poses=poses)


def _alike(rows: Floats) -> Ints:
    """For each row, the first that equals it."""
    rounded = np.ascontiguousarray(rows.round(6) + 0.0)
    _, first, kinds = np.unique(rounded.view(f"V{rounded.strides[0]}"), return_index=True, return_inverse=True)
    return first[kinds.ravel()]


def _merged_normals(normals: Floats, faces: Ints, merged: Ints) -> Floats:
    sums = np.stack([np.bincount(merged.ravel(), axis, len(normals)) for axis in normals[faces.ravel()].T], 1)
    lengths = np.linalg.norm(sums, axis=1, keepdims=True)
    return np.where(lengths > 1e-6, sums / np.maximum(lengths, 1e-6), normals)


def _subset(part: Part, vertices: Ints, faces: Ints) -> Part:
    uvs, colours = (None if each is None else each[vertices] for each in (part.uvs, part.colours))
    return replace(
        part, faces=faces, uvs=uvs, colours=colours, more_uvs=tuple(each[vertices] for each in part.more_uvs)
    )
