"""Colours the keys so that matching places look alike."""

from collections.abc import Sequence

import cv2
import numpy as np

from ...contract.arrays import Bytes, Floats
from ...contract.key_views import KeyView
from .legs import Leg
from .meshes.proxy import MeshShape
from .neighbours import Neighbours
from .pictures.inflate import PictureShape
from .shape import Shape

_NO_PICTURE = np.zeros((0, 0, 4), np.uint8)


def key_views(legs: Sequence[Leg], pictures: Sequence[Bytes]) -> list[KeyView]:
    """Each later key takes its colours from the shape that was fitted to it."""
    first = legs[0].shape
    shown = [(first, _rainbow(first))]
    for leg in (each for each in legs if each.keys[1]):
        assert leg.fit
        source, colours = shown[0] if leg.shape is first else shown[leg.keys[0]]
        if source is not leg.shape:  # it was parted into layers after it had been a target
            colours = colours[Neighbours(source.proxy.points).of(leg.shape.proxy.points)[1]]
        shown.append((leg.target, colours[Neighbours(leg.fit.stance.points).of(leg.target.proxy.points)[1]]))
    return [_view(*each, pictures[key] if pictures else _NO_PICTURE) for key, each in enumerate(shown)]


def _rainbow(shape: Shape) -> Bytes:
    """The hue goes round the middle, in the shape's widest plane. The middle is pale, and its far side dark."""
    offsets = shape.proxy.points - shape.centre
    x, y, z = (offsets @ np.linalg.svd(offsets, full_matrices=False)[2].T).T
    x, y, z = (each / (each.std() + 0.02 * x.std()) for each in (x, y, z))
    hue, saturation = np.degrees(np.arctan2(y, x)) % 360, (np.hypot(x, y) / 1.6).clip(0.1, 1)
    colours = np.stack([hue, saturation, (1 + z / 4).clip(0.5, 1)], 1).astype(np.float32)
    return (255 * cv2.cvtColor(colours[None], cv2.COLOR_HSV2RGB)[0]).astype(np.uint8)


def _view(shape: Shape, colours: Bytes, picture: Bytes) -> KeyView:
    assert isinstance(shape, PictureShape | MeshShape)
    points: Floats = shape.proxy.points
    faces = shape.faces
    if isinstance(shape, PictureShape):
        places = shape.cutout.window.to_pixels(points) / shape.cutout.alpha.shape[::-1]
        points, faces = np.c_[places, np.zeros(len(places))], faces[shape.shown[faces].any(1)]
    elif picture.size:  # a generated shape has no places on its picture
        points, faces, colours = points[:0], faces[:0], colours[:0]
    return KeyView(picture, points.astype(np.float32), faces.astype(np.int32), colours)
