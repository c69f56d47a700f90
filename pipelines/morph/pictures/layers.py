"""Splits a subject into layers where one of its parts lies over another.

One picture hardly shows where that is. Another key does: bent onto this picture, its open pose folds up, and so
tells which pixels are the limb's and what lies beneath them.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from ....contract.arrays import Floats, Ints, Mask
from ...media.filling import spread
from ...media.triangles import rasterise
from .cutout import Crop
from .overlaps import JOINT, Limb

_DOUBT = 7  # pixels by which a limb's outline may be off
_LEAST_OUTLINE = 40  # pixels of it that must lie within the subject, or the matte has parted it already


@dataclass(frozen=True, eq=False)
class Layer:
    """Maps of the working crop's size."""

    alpha: Floats  # with what nearer layers hide
    shown: Mask  # where the picture shows this layer's own colours
    joint: Mask  # where it is joined to the first layer
    in_front: bool = True  # of the first layer
    beneath: Floats | None = None  # its colours where it is not shown


@dataclass(frozen=True, eq=False)
class Folded:
    """Another key's sheet, bent onto this picture."""

    pixels: Floats  # (n, 2), in this picture's working crop
    faces: Ints
    colours: Floats  # (n, 3)


def whole(crop: Crop) -> list[Layer]:
    return [Layer(crop.alpha, crop.mask, np.zeros_like(crop.mask))]


def split(crop: Crop, folded: Folded, limbs: list[Limb]) -> list[Layer]:
    """The body, and then each limb that the picture welds to it."""
    layers, body = [], np.ones(len(folded.pixels), bool)
    hidden, cut = np.zeros((2, *crop.mask.shape), bool)
    for limb in limbs:
        if parted := _parted(crop, folded, limb):
            layer, taken = parted
            layers.append(layer)
            body &= ~limb.free
            cut |= taken
            hidden |= _grown(taken, 3) & ~layer.joint & limb.in_front
    if not layers:
        return whole(crop)
    under, _, colours = _drawn(crop, folded, body, np.zeros(len(body)))
    extent = _rounded((~_grown(cut, 1) | under) & _grown(crop.mask, 2)) | (crop.mask & ~_grown(cut, 5))
    joints = np.any([each.joint for each in layers], 0)
    extent = _piece_at(extent & crop.mask | joints, under | ~_grown(cut, 2 * _DOUBT))  # less the limbs' crumbs
    return [
        Layer(_soft(crop, _grown(extent, 2) & ~crop.mask | extent), ~hidden, np.zeros_like(hidden), beneath=colours),
        *layers,
    ]


def _parted(crop: Crop, folded: Folded, limb: Limb) -> tuple[Layer, Mask] | None:
    """A limb's layer, and the pixels that it takes from the body. None if it is hardly welded to that."""
    own, reach, colours = _drawn(crop, folded, limb.reach > 0, limb.reach)
    rest = _drawn(crop, folded, ~limb.free, limb.reach)[0]
    if not (own.any() and rest.any()):
        return None
    joint, nearer = own & (reach < JOINT), _distance_to(own) < _distance_to(rest)
    region, around_joint = own | nearer, _grown(joint, _DOUBT)
    if limb.in_front:  # the fit often stops short of its tip
        marks = np.zeros_like(own)
        x, y = crop.window.to_pixels(limb.lookalikes).astype(int).T
        marks[y, x] = True
        region |= _rounded(_grown(marks & _grown(own, 3 * _DOUBT), _DOUBT))
    shown = _snapped(crop, region) if limb.in_front else ~_snapped(crop, ~nearer) & _grown(region, _DOUBT)
    shown = np.where(around_joint, region & (limb.in_front | joint | ~rest), shown)  # no edge marks a joint
    if limb.in_front:  # markings on it must not notch its outline
        shown |= ~_grown(~_grown(shown, _DOUBT), _DOUBT) & region
    extent = _rounded(shown if limb.in_front else shown | own) & _grown(crop.mask, 1)
    extent = _piece_at(extent, (joint if joint.any() else own) & crop.mask)
    free = extent & ~(joint | (nearer & around_joint & ~own))
    welded = _grown(free, 2) & ~extent & crop.mask & ~around_joint
    if welded.sum() <= 2 * _LEAST_OUTLINE * joint.any():
        return None
    return Layer(_soft(crop, extent), shown, joint & extent, limb.in_front, colours), free & shown


def _distance_to(mask: Mask) -> Floats:
    return cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 5)


def _drawn(crop: Crop, folded: Folded, wanted: Mask, values: Floats) -> tuple[Mask, Floats, Floats]:
    """What some of the points cover; their values there, the highest on top; and their colours, spread all over."""
    faces = folded.faces[wanted[folded.faces].all(1)]
    raster = rasterise(np.c_[folded.pixels, -values], faces, *crop.mask.shape[::-1])
    return raster.covered, -raster.depth, spread(raster.blend(faces, folded.colours), raster.covered)


def _snapped(crop: Crop, region: Mask) -> Mask:
    """With its outline moved to the strongest edge nearby."""
    inside = cv2.distanceTransform(region.astype(np.uint8), cv2.DIST_L2, 3)
    core = region & ((inside > _DOUBT) | (inside >= 0.8 * cv2.dilate(inside, np.ones((2 * _DOUBT + 1,) * 2))))
    markers = np.where(core, 1, 2 * ~_grown(region, _DOUBT)).astype(np.int32)
    return cv2.watershed((255 * cv2.GaussianBlur(crop.colours, (0, 0), 1)).astype(np.uint8), markers) != 2


def _grown(mask: Mask, pixels: int) -> Mask:
    return cv2.dilate(mask.astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1,) * 2)) > 0


def _rounded(mask: Mask) -> Mask:
    return cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 2) > 0.45


def _piece_at(mask: Mask, place: Mask) -> Mask:
    labels = np.asarray(cv2.connectedComponents(mask.astype(np.uint8))[1])
    return mask & np.isin(labels, labels[place & mask])


def _soft(crop: Crop, mask: Mask) -> Floats:
    return np.minimum(crop.alpha, cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 1))
