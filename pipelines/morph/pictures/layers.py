"""Splits a subject into layers where one of its parts lies over another."""

from dataclasses import dataclass

import numpy as np

from ....contract.arrays import Floats, Mask
from .cutout import Crop


@dataclass(frozen=True, eq=False)
class Layer:
    """Maps of the working crop's size."""

    alpha: Floats  # with what nearer layers hide
    shown: Mask  # where the picture shows this layer's own colours
    joint: Mask  # where it is joined to the first layer


def whole(crop: Crop) -> list[Layer]:
    return [Layer(crop.alpha, crop.mask, np.zeros_like(crop.mask))]
