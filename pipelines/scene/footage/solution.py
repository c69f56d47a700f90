"""What either way of finding cameras gives."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....contract.arrays import Floats, Ints
from ....contract.cameras import Camera
from ...media.video import Frame
from .capture import Posed, undistorted


@dataclass(frozen=True, eq=False)
class Solution:
    """Plain arrays, for the stage cache. It covers the frames that got a pose, in their order."""

    numbers: Ints  # (n,), as in `Frame`
    poses: Floats  # (n, 4, 4), world to camera
    lenses: Floats  # (n, 2): the focal length over the long side, and k1
    owners: Ints  # (m,), for each landmark the number of the frame that sees it
    landmarks: Floats  # (m, 3), as in `Posed`
    has_depth: bool = True  # False if all pictures were taken from one spot
    drift: float = 0.0  # how far a video's tracks stray from one rigid scene, in pixels at `TRACKING_SIZE`

    def views(self, frames: Sequence[Frame], hold_out: int) -> list[Posed]:
        """Of the chosen frames, those that have a pose."""
        rows, views = {number: row for row, number in enumerate(self.numbers)}, []
        for index, frame in enumerate(frames):
            if frame.number not in rows:
                continue
            (focal, bend), (height, width) = self.lenses[rows[frame.number]].tolist(), frame.pixels.shape[:2]
            camera = Camera(
                *(width, height, focal * max(width, height), focal * max(width, height), width / 2, height / 2),
                world_to_camera=self.poses[rows[frame.number]],
                role="held-out" if hold_out and index % hold_out == hold_out // 2 else "train",
                frame=None if frame.file else frame.number,
                file=frame.file,
                distortion=(bend, 0.0, 0.0, 0.0) if bend else None,
            )
            views.append(Posed(camera, undistorted(frame.pixels, camera), self.landmarks[self.owners == frame.number]))
        return views


def landmarks_of(local: Floats) -> Floats:
    """From (n, 4) homogeneous points in a camera's frame."""
    return local[:, [0, 1, 3]] / np.maximum(local[:, 2:3], 1e-9)
