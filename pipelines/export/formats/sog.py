"""Reads PlayCanvas's SOG, versions 1 to 3: WebP pictures and `meta.json`, in a folder or a zip, in a PLY's axes."""

import json
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from ....contract.arrays import Bytes, Floats
from ....contract.columns import HARMONICS, Columns, logits_of, rest_of
from ....contract.errors import InputError
from .packing import check_count, from_smallest_three

META = "meta.json"
_LONGEST_META = 1 << 22
_OPAQUE = 204  # in version 3
_ACROSS = 64  # entries in a row of the harmonics' palette


def read(path: Path) -> Columns:
    if path.suffix.lower() == ".json":
        return _read(lambda name: (path.parent / name).open("rb"), path.name)
    with zipfile.ZipFile(path) as bundle:
        return _read(bundle.open, META)


def _read(opened: Callable[[str], Any], name: str) -> Columns:
    with opened(name) as file:
        meta = json.loads(file.read(_LONGEST_META))
    if (version := meta.get("version", 1)) not in (1, 2, 3):
        raise InputError(f"It is SOG version {version}, and versions 1 to 3 can be read.", "Save it as PLY.")
    check_count(count := meta["count"] if version > 1 else meta["means"]["shape"][0])

    def picture(kind: str, index: int = 0) -> Bytes:
        with opened(PurePosixPath(meta[kind]["files"][index]).name) as file, Image.open(file) as image:
            if image.width * image.height > 4 * count + (1 << 22):
                raise ValueError("its pictures are larger than its splats need")
            return np.asarray(image.convert("RGBA"))

    def texels(kind: str, index: int = 0) -> Bytes:
        return picture(kind, index).reshape(-1, 4)[:count].reshape(count, 4)

    means = _between(meta["means"], (texels("means") + np.float32(256) * texels("means", 1))[:, :3] / 65535)
    turns, looks, rest = texels("quats"), texels("sh0"), np.zeros((count, 0), np.float32)
    if "shN" in meta:
        palette, labels = picture("shN")[..., :3], texels("shN", 1)
        if (terms := palette.shape[1] // _ACROSS) not in HARMONICS:
            raise ValueError("its harmonics have no known degree")
        entries = labels[:, :3] @ np.array([1, 1 << 8, (version == 3) << 16])
        rest = rest_of(_values(meta["shN"], palette.reshape(-1, terms, 3)))[entries]
    look, alphas = _values(meta["sh0"], looks), looks[:, 3:]
    return Columns(
        np.sign(means) * np.expm1(abs(means)),
        look[:, :3],
        rest,
        look[:, 3:] if version == 1 else logits_of(alphas / 255 if version == 2 else (alphas / _OPAQUE) ** 2),
        _values(meta["scales"], texels("scales")[:, :3]),
        from_smallest_three(turns[:, 3] & 3, turns[:, :3] / 127.5 - 1) if version < 3 else _from_vectors(turns[:, :3]),
    )


def _from_vectors(stored: Bytes) -> Floats:
    """Each points along its rotation's axis, and is 1 long for half a turn."""
    vectors = (stored - np.float32(128)) / 127
    quarters = np.linalg.norm(vectors, axis=1, keepdims=True) / 2
    return np.hstack([np.cos(np.pi * quarters), vectors * np.sinc(quarters) * (np.pi / 2)])


def _values(entry: dict[str, Any], stored: Bytes) -> Floats:
    return np.array(entry["codebook"], np.float32)[stored] if "codebook" in entry else _between(entry, stored / 255)


def _between(entry: dict[str, Any], shares: Floats) -> Floats:
    return np.asarray(entry["mins"] + shares * np.subtract(entry["maxs"], entry["mins"]), np.float32)
