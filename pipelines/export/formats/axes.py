"""The axes of splat files, named by where x, y and z point. Each is half a turn from a result's own."""

from dataclasses import replace

import numpy as np

from ....contract.arrays import Floats
from ....contract.columns import Columns
from ....contract.harmonics import basis

SIGNS = {"RDF": (1, 1, 1), "RUB": (1, -1, -1), "LUF": (-1, -1, 1), "LDB": (-1, 1, -1)}
_RAY = np.array([[2, 3, 6]]) / 7  # no harmonic is zero here


def signs_of(axes: str) -> Floats:
    return np.array(SIGNS[axes], np.float32)


def turned(splats: Columns, axes: str) -> Columns:
    """From a result's axes to these, or back. A Gaussian is the same after half a turn about one of its own axes."""
    signs = signs_of(axes)
    harmonics = np.sign(basis(_RAY * signs) * basis(_RAY))[0, : splats.terms].astype(np.float32)
    return replace(
        splats,
        centres=splats.centres * signs,
        rest=splats.rest * np.tile(harmonics, 3),
        rotations=splats.rotations * np.array([1, *signs], np.float32),
    )
