"""PlayCanvas's compressed PLY: chunks of 256 splats, each stored within its chunk's bounds."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from plyfile import PlyData

from ....contract.arrays import Bytes, Floats, Ints
from ....contract.columns import Columns, base_of, logits_of
from ....contract.ply import column_names, ply_header
from ...splats.ordering import spatial_order
from .blocks import BLOCK, by_block, unpacked_by_block
from .packing import as_bytes, from_smallest_three, joined_bits, smallest_three, split_bits
from .ply import columns, terms_in

CHUNK = 256
_WORDS = ["packed_position", "packed_rotation", "packed_scale", "packed_color"]
_BOUNDS = [
    [f"{end}_{name}" for end in ("min", "max") for name in names]
    for names in ("xyz", ("scale_x", "scale_y", "scale_z"), "rgb")
]
_VECTOR, _ROTATION, _LOOK = (11, 10, 11), (2, 10, 10, 10), (8, 8, 8, 8)
_HARMONIC_STEP = 8 / 256


def write(path: Path, splats: Columns) -> None:
    order, hidden = _order(splats.centres)
    ordered = splats[order]
    ordered.logits[hidden] = -np.inf
    bounds, words, harmonics = zip(*by_block(_packed, ordered), strict=True)
    elements = [
        ("chunk", -(-len(order) // CHUNK), "float", [name for group in _BOUNDS for name in group]),
        ("vertex", len(order), "uint", _WORDS),
        ("sh", len(order), "uchar", column_names(splats.terms)[2]),
    ]
    with path.open("wb") as file:
        file.write(ply_header(*elements[: 3 if splats.terms else 2]))
        file.writelines(block.tobytes() for block in (*bounds, *words, *harmonics))


def _order(centres: Floats) -> tuple[Ints, Ints]:
    """Shell by shell from the middle, and the places of invisible fillers.

    A chunk that spanned the gap to a far sky would throw its near splats about, so fillers end it before the gap.
    """
    sample = centres[:: len(centres) // 1000 + 1]
    x, y, z = abs(centres - np.median(sample, 0)).T
    reach = np.maximum(np.maximum(x, y), z)
    shells = (np.log2(1 + reach / (np.median(reach[:: len(centres) // 1000 + 1]) + 1e-12)) / 2).astype(np.int8)
    order = spatial_order(centres)
    order, hidden = order[np.argsort(shells[order], kind="stable")], []
    counts = np.bincount(shells)
    for near, far in zip(np.flatnonzero(counts), np.flatnonzero(counts)[1:], strict=False):
        end = counts[: near + 1].sum() + len(hidden)
        if far > near + 1:
            order = np.insert(order, end, np.repeat(order[end - 1], -end % CHUNK))
            hidden += range(end, end + -end % CHUNK)
    return order, np.array(hidden, int)


def _packed(block: Columns) -> tuple[Floats, Ints, Bytes]:
    block = replace(block, log_scales=block.log_scales.clip(-20, 20))
    (place_bounds, places), (scale_bounds, scales), (colour_bounds, colours) = (
        _within_bounds(values, bits)
        for values, bits in ((block.centres, _VECTOR), (block.log_scales, _VECTOR), (block.colours, _LOOK[:3]))
    )
    largest, others = smallest_three(block.unit_rotations)
    words = [
        joined_bits(places, _VECTOR),
        joined_bits(np.c_[largest, others * 511.5 + 512], _ROTATION),
        joined_bits(scales, _VECTOR),
        joined_bits(np.c_[colours, as_bytes(255 * block.opacities)], _LOOK),
    ]
    harmonics = as_bytes(block.rest / _HARMONIC_STEP + 127.5)
    return np.hstack([place_bounds, scale_bounds, colour_bounds], dtype="<f4"), np.stack(words, 1), harmonics


def _within_bounds(values: Floats, bits: tuple[int, ...]) -> tuple[Floats, Floats]:
    """Each chunk's bounds, and the values in steps from its least, ready to be rounded down."""
    chunks = np.pad(values.T, ((0, 0), (0, -len(values) % CHUNK)), "edge").reshape(3, -1, CHUNK)
    chunks = np.ascontiguousarray(chunks)
    low, high = chunks.min(2, keepdims=True), chunks.max(2, keepdims=True)
    steps = (chunks - low) * (_most(bits)[:, None, None] / np.maximum(high - low, 1e-30)) + 0.5
    return np.concatenate([low, high])[..., 0].T, steps.reshape(3, -1).T[: len(values)]


def _most(bits: tuple[int, ...]) -> Floats:
    return np.array([(1 << width) - 1 for width in bits], np.float32)


def unpacked(data: PlyData) -> Columns:
    chunks, vertices = np.asarray(data["chunk"].data), np.asarray(data["vertex"].data)
    harmonics = np.asarray(data["sh"].data) if "sh" in data else vertices

    def unpack(rows: slice) -> Columns:
        return _unpacked(chunks[rows.start // CHUNK :][: BLOCK // CHUNK], vertices[rows], harmonics[rows])

    return unpacked_by_block(unpack, len(vertices))


def _unpacked(chunks: Any, vertices: Any, harmonics: Any) -> Columns:
    chunk = np.arange(len(vertices)) // CHUNK

    def values(steps: Ints, bits: tuple[int, ...], names: list[str]) -> Floats:
        shares = steps.astype(np.float32) / _most(bits)
        if names[0] not in chunks.dtype.names:  # early files hold colours as they are
            return shares
        low, high = np.split(columns(chunks, names)[chunk], 2, 1)
        return low + shares * (high - low)

    place, rotation, scale, look = (
        split_bits(vertices[name], bits)
        for name, bits in zip(_WORDS, (_VECTOR, _ROTATION, _VECTOR, _LOOK), strict=True)
    )
    rest = columns(harmonics, column_names(terms_in(harmonics))[2])
    return Columns(
        values(place, _VECTOR, _BOUNDS[0]),
        base_of(values(look[:, :3], _LOOK[:3], _BOUNDS[2])),
        (rest - 127.5) * _HARMONIC_STEP,
        logits_of(look[:, 3:] / 255),
        values(scale, _VECTOR, _BOUNDS[1]),
        from_smallest_three(rotation[:, 0], rotation[:, 1:] / 511.5 - 1),
    )
