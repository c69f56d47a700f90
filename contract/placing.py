"""Moves splats by any affine map. Centres, shapes and view-dependent colour go together."""

from dataclasses import replace

import numpy as np

from .arrays import Floats
from .harmonics import turned_harmonics
from .splats import Splats

_SQUARE = 1e-4  # the cosine between two axes that still count as square to each other


def placed(splats: Splats, matrix: Floats) -> Splats:
    """`matrix` is 4 x 4, and may mirror, stretch and shear."""
    matrix = np.asarray(matrix, np.float32)
    linear = matrix[:3, :3]
    left, _, right = np.linalg.svd(linear.astype(float))
    axes = np.tensordot(linear, axes_of(splats.rotations) * splats.scales.T, 1)
    scales, rotations = from_axes(axes)
    centres, harmonics = splats.centres @ linear.T + matrix[:3, 3], turned_harmonics(splats.harmonics, left @ right)
    return replace(splats, centres=centres, scales=scales, rotations=rotations, harmonics=harmonics)


def axes_of(rotations: Floats) -> Floats:
    """Unit quaternions (n, 4), w first, as matrices (3, 3, n) whose columns are each splat's own axes."""
    w, x, y, z = np.ascontiguousarray(rotations.T)
    return 2 * np.array(
        [
            [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
            [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
            [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
        ]
    )


def from_axes(axes: Floats) -> tuple[Floats, Floats]:
    """The scales and rotations of the Gaussians that matrices (3, 3, n) make of a unit one."""
    scales = np.sqrt(np.einsum("ijn,ijn->jn", axes, axes))
    turns = axes / np.maximum(scales, 1e-30)
    cosines = np.einsum("ijn,ijn->jn", turns, np.roll(turns, 1, 1))
    if len(skew := np.flatnonzero((abs(cosines).max(0) > _SQUARE) | (scales.min(0) < 1e-18))):
        directions, lengths, _ = np.linalg.svd(axes[..., skew].transpose(2, 0, 1).astype(float))
        turns[..., skew], scales[:, skew] = directions.transpose(1, 2, 0), lengths.T
    turns[:, 2] = np.cross(turns[:, 0], turns[:, 1], axis=0)  # a Gaussian is its own mirror image
    return np.ascontiguousarray(scales.T), _quaternions(turns)


def _quaternions(turns: Floats) -> Floats:
    """Each row of 4 q q' is a multiple of q; the one with the greatest diagonal loses no digits."""
    (a, b, c), (d, e, f), (g, h, i) = turns
    rows = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    )
    best = rows[np.einsum("iin->ni", rows).argmax(1), :, np.arange(len(a))]
    return best / np.linalg.norm(best, axis=1, keepdims=True)
