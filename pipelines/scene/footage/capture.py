"""Pictures with their cameras, and the geometry between them."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from ....contract.arrays import Bytes, Floats
from ....contract.cameras import Camera
from .flow import pixel_grid, sampled


@dataclass(frozen=True, eq=False)
class Posed:
    camera: Camera
    pixels: Bytes  # (height, width, 3), as the camera would see them without its distortion
    landmarks: Floats  # (n, 3): x / z, y / z and 1 / z of the matched points, in the camera's frame

    @property
    def valid(self) -> Floats:
        """1 where a pixel comes from within the original picture, else 0."""
        height, width = self.pixels.shape[:2]
        places = _distorted_places(self.camera)
        return np.asarray(((places > -1) & (places < (width, height))).all(2), np.float32)


def calibration(camera: Camera) -> Floats:
    """As OpenCV has it, with pixel centres at whole numbers."""
    return np.array([[camera.fx, 0, camera.cx - 0.5], [0, camera.fy, camera.cy - 0.5], [0, 0, 1]])


def undistorted(pixels: Bytes, camera: Camera) -> Bytes:
    return sampled(pixels, _distorted_places(camera)) if camera.distortion else pixels


def _distorted_places(camera: Camera) -> Floats:
    lens, size = calibration(camera), (camera.width, camera.height)
    return cv2.initUndistortRectifyMap(
        lens, np.array(camera.distortion or (0.0,) * 4), np.eye(3), lens, size, cv2.CV_32FC2
    )[0]


def projection(camera: Camera) -> Floats:
    """(3, 4), from the world to column, row and depth, the first two still times the depth."""
    return calibration(camera) @ camera.world_to_camera[:3]


def lifted(camera: Camera, nearness: Floats) -> Floats:
    """(height, width, 3): the world point of each pixel of a map that covers the picture."""
    height, width = nearness.shape
    small = camera.resized(width, height)
    slopes = (pixel_grid(height, width) + 0.5 - (small.cx, small.cy)) / (small.fx, small.fy)
    local = np.dstack([slopes, np.ones_like(nearness)]) / nearness[..., None]
    return cv2.transform(local.astype(np.float32), camera.camera_to_world[:3])


def in_world(camera: Camera, turn: Floats, origin: Floats, scale: float) -> Camera:
    """The same view, in a world where a point x has become scale * turn @ (x - origin)."""
    pose = np.eye(4)
    pose[:3, :3] = camera.world_to_camera[:3, :3] @ turn.T
    pose[:3, 3] = scale * (camera.world_to_camera[:3, :3] @ origin + camera.world_to_camera[:3, 3])
    return replace(camera, world_to_camera=pose)


def reframed(camera: Camera, width: int, height: int) -> Camera:
    """With more or less around the same middle."""
    return replace(camera, width=width, height=height, cx=width / 2, cy=height / 2)
