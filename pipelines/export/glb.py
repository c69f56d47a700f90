"""Writes a mesh with morph targets and one clip as binary glTF."""

import copy
import io
import json
import struct
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...contract.arrays import Floats
from ...contract.version import VERSION
from ..media.meshes import BASE_COLOUR, Material, Mesh, Part, texture_slots, vertex_normals

_VERTICES, _INDICES = 34962, 34963
_COMPONENTS = {np.dtype(np.float32): 5126, np.dtype(np.uint32): 5125}


@dataclass(frozen=True, eq=False)
class Pose:
    name: str
    vertices: Floats  # (n, 3), of all parts
    normals: Floats


@dataclass(frozen=True)
class FrontCamera:
    """Orthographic, looking along -z."""

    position: tuple[float, float, float]
    width: float
    height: float


@dataclass(frozen=True, eq=False)
class Clip:
    """A mesh that passes from pose to pose in straight lines. The first pose is the mesh's own."""

    mesh: Mesh
    poses: tuple[Pose, ...]
    times: Floats  # seconds, rising
    order: tuple[int, ...]  # the pose at each time
    key_times: tuple[float, ...] = ()  # when it stands on each of the artist's keys
    recoloured: tuple[Mesh, ...] = ()  # the mesh in the colours of each later key
    camera: FrontCamera | None = None

    def at(self, time: float) -> Floats:
        before, after, share = between(self.times, time)
        return (1 - share) * self.poses[self.order[before]].vertices + share * self.poses[self.order[after]].vertices


def between(times: Any, time: float) -> tuple[int, int, float]:
    """The entries on either side of a time, and the later one's share."""
    place = float(np.interp(time, times, np.arange(len(times))))
    before = min(int(place), len(times) - 2)
    return before, before + 1, place - before


def write_clip(path: Path, clip: Clip) -> None:
    file = _File()
    mesh = {
        "name": "Morph",
        "primitives": [_primitive(file, clip, index) for index in range(len(clip.mesh.parts))],
        "weights": [0.0] * (len(clip.poses) - 1),
        "extras": {"targetNames": [pose.name for pose in clip.poses[1:]]},
    }
    extras = {"key_times": list(clip.key_times)}
    node = file.add("nodes", {"name": "Morph", "mesh": file.add("meshes", mesh), "extras": extras})
    weights = np.eye(len(clip.poses))[list(clip.order), 1:].ravel()
    sampler = {"input": file.accessor(clip.times), "output": file.accessor(weights), "interpolation": "LINEAR"}
    channel = {"sampler": 0, "target": {"node": node, "path": "weights"}}
    file.add("animations", {"name": "Morph", "samplers": [sampler], "channels": [channel]})
    if view := clip.camera:
        lens = {"xmag": view.width / 2, "ymag": view.height / 2, "znear": 0.01, "zfar": 20 * view.position[2]}
        camera = file.add("cameras", {"name": "Morph Camera", "type": "orthographic", "orthographic": lens})
        file.add("nodes", {"name": "Morph Camera", "camera": camera, "translation": list(view.position)})
    if clip.recoloured:
        variants = [{"name": f"Key {number + 2}"} for number in range(len(clip.recoloured))]
        file.tree["extensions"] = file.extension("KHR_materials_variants", {"variants": variants})
    file.tree["scene"] = file.add("scenes", {"nodes": list(range(len(file.tree["nodes"])))})
    file.write(path)


def _primitive(file: "_File", clip: Clip, index: int) -> dict[str, Any]:
    part, rest, own = clip.mesh.parts[index], clip.poses[0], slice(*clip.mesh.starts[index : index + 2])
    later = [mesh.parts[index] for mesh in clip.recoloured]
    values = {"POSITION": rest.vertices[own], "NORMAL": rest.normals[own], "TEXCOORD_0": part.uvs}
    values |= {f"TEXCOORD_{number + 1}": uvs for number, uvs in enumerate(part.more_uvs)}
    tints = [each.colours for each in (part, *later)]
    if any(each is not None for each in tints):  # the sets are numbered without a gap
        values |= {f"COLOR_{n}": np.ones_like(part.vertices) if each is None else each for n, each in enumerate(tints)}
    targets = [
        {"POSITION": pose.vertices[own] - rest.vertices[own], "NORMAL": pose.normals[own] - rest.normals[own]}
        for pose in clip.poses[1:]
    ]
    primitive = {
        "attributes": file.attributes(values),
        "indices": file.accessor(part.faces.ravel().astype(np.uint32), _INDICES),
        "material": file.material(part),
        "targets": [file.attributes(target) for target in targets],
    }
    if later:
        mappings: dict[int, list[int]] = {}
        for number, each in enumerate(later):
            mappings.setdefault(file.material(each), []).append(number)
        listed = [{"material": material, "variants": variants} for material, variants in mappings.items()]
        primitive["extensions"] = file.extension("KHR_materials_variants", {"mappings": listed})
    return primitive


def rest_normals(mesh: Mesh) -> Floats:
    own = [vertex_normals(part.vertices, part.faces) if part.normals is None else part.normals for part in mesh.parts]
    return np.concatenate(own)


class _File:
    def __init__(self) -> None:
        self.tree: dict[str, Any] = {"asset": {"version": "2.0", "generator": f"Splatween {VERSION}"}}
        self._data = bytearray()
        self._materials: dict[tuple[Material, bool], int] = {}
        self._images: dict[int, int] = {}

    def add(self, kind: str, item: dict[str, Any]) -> int:
        self.tree.setdefault(kind, []).append(item)
        return len(self.tree[kind]) - 1

    def extension(self, name: str, content: dict[str, Any]) -> dict[str, Any]:
        self._use([name])
        return {name: content}

    def attributes(self, values: dict[str, Any]) -> dict[str, int]:
        return {name: self.accessor(each, _VERTICES) for name, each in values.items() if each is not None}

    def accessor(self, values: Floats, target: int | None = None) -> int:
        values = values.astype(np.float32 if values.dtype.kind == "f" else np.uint32).reshape(len(values), -1)
        accessor = {
            "bufferView": self._view(values.tobytes(), target),
            "componentType": _COMPONENTS[values.dtype],
            "count": len(values),
            "type": "SCALAR" if values.shape[1] == 1 else f"VEC{values.shape[1]}",
            "min": [column.min().item() for column in values.T],
            "max": [column.max().item() for column in values.T],
        }
        return self.add("accessors", accessor)

    def material(self, part: Part) -> int:
        material, mapped = key = part.material, part.uvs is not None
        if key not in self._materials:
            entry: dict[str, Any] = copy.deepcopy(material.entry) | {"name": material.name}
            surface = entry.setdefault("pbrMetallicRoughness", {})
            surface |= {"baseColorFactor": list(material.colour), BASE_COLOUR: surface.get(BASE_COLOUR, {})}
            for holder, slot in texture_slots(entry):
                if mapped and slot in material.textures:
                    holder[slot]["index"] = self._texture(material.textures[slot], holder[slot].pop("sampler", None))
                    self._use(holder[slot].get("extensions", {}))
                else:
                    del holder[slot]
            if material.unlit:
                entry["extensions"] = {"KHR_materials_unlit": {}}
            self._use(entry.get("extensions", {}))
            self._materials[key] = self.add("materials", entry)
        return self._materials[key]

    def write(self, path: Path) -> None:
        text = json.dumps(self.tree | {"buffers": [{"byteLength": len(self._data)}]}, allow_nan=False).encode()
        text += b" " * (-len(text) % 4)
        with path.open("wb") as file:
            file.write(struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + len(self._data), len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", len(self._data), b"BIN\0"))
            file.write(self._data)

    def _use(self, extensions: Iterable[str]) -> None:
        for name in extensions:
            self.tree["extensionsUsed"] = sorted({*self.tree.get("extensionsUsed", []), name})

    def _texture(self, image: Image.Image, sampler: dict[str, Any] | None) -> int:
        if id(image) not in self._images:
            kind = "jpeg" if image.format == "JPEG" else "png"
            entry = {"bufferView": self._view(_encoded(image, kind)), "mimeType": f"image/{kind}"}
            self._images[id(image)] = self.add("images", entry)
        sampled = {"sampler": self._once("samplers", sampler)} if sampler else {}
        return self._once("textures", {"source": self._images[id(image)], **sampled})

    def _once(self, kind: str, item: dict[str, Any]) -> int:
        return self.tree[kind].index(item) if item in self.tree.get(kind, []) else self.add(kind, item)

    def _view(self, data: bytes, target: int | None = None) -> int:
        view = {"buffer": 0, "byteOffset": len(self._data), "byteLength": len(data)}
        self._data += data + b"\0" * (-len(data) % 4)
        return self.add("bufferViews", view | ({"target": target} if target else {}))


def _encoded(image: Image.Image, kind: str) -> bytes:
    if image.format == kind.upper() and "encoded" in image.info:  # as it was read: an edited image has no format
        return image.info["encoded"]
    encoded, plain = io.BytesIO(), image.convert("RGBA" if image.has_transparency_data else "RGB")
    plain.save(encoded, kind, quality=95, subsampling=0, compress_level=2, icc_profile=None)
    return encoded.getvalue()
