"""A surface as a picture with depth.

The instant engine works in the source camera's axes, with the subject at depth 1. Nearness is 1 / depth, in which
a plane is a linear ramp and parallax is a plain shift.
"""

from dataclasses import dataclass

import numpy as np

from ....contract.arrays import Floats, Mask
from ....contract.cameras import Camera


@dataclass(frozen=True, eq=False)
class Layer:
    lens: Camera  # its pose is the identity
    colours: Floats  # (height, width, 3)
    nearness: Floats  # (height, width)
    present: Mask  # (height, width)
    alpha: Floats | None = None  # where present; None if opaque


def centred_lens(width: int, height: int, focal: float) -> Camera:
    """`focal` is in long sides."""
    pixels = focal * max(width, height)
    return Camera(width, height, pixels, pixels, width / 2, height / 2, np.eye(4))


def ray_slopes(lens: Camera) -> tuple[Floats, Floats]:
    """x / z as a row (1, width), and y / z as a column (height, 1)."""
    across = (np.arange(lens.width, dtype=np.float32) + np.float32(0.5 - lens.cx)) / np.float32(lens.fx)
    down = (np.arange(lens.height, dtype=np.float32) + np.float32(0.5 - lens.cy)) / np.float32(lens.fy)
    return across[None], down[:, None]
