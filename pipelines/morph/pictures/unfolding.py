"""What a fit between pictures says about depth: a key's layers, and which limb passes over which."""

from dataclasses import replace

import numpy as np

from ....presets.morph_qualities import MorphQuality
from ..deformation import Stance
from ..features import Features
from ..matching import Matcher
from ..neighbours import Neighbours
from ..shape import Shape
from .depths import clearance
from .inflate import PictureShape, inflate
from .layers import Folded, split
from .overlaps import overlapping_limbs
from .sheets import sampled


def layered(
    shape: PictureShape, other: PictureShape, matcher: Matcher, stance: Stance, quality: MorphQuality
) -> PictureShape:
    """The shape with its overlapping limbs parted, given the `other` key's fit onto it; or itself, if it has none."""
    own, seen = shape.cutout.working, other.cutout.working
    colours = sampled(seen.colours, seen.window.to_pixels(other.proxy.points - 2 * seen.window.step * other.outward))
    layers = split(
        own, Folded(own.window.to_pixels(stance.points), other.faces, colours), overlapping_limbs(matcher, stance)
    )
    return shape if len(layers) == 1 else inflate(shape.name, shape.cutout, layers, shape.relief, quality)


def features_on(parted: Shape, shape: Shape, features: Features) -> Features:
    assert isinstance(parted, PictureShape)
    nearest = Neighbours(shape.proxy.points).of(parted.proxy.points)[1]
    return replace(features, values=features.values[nearest], seen=parted.shown)


def in_depth(source: PictureShape, target: PictureShape, matcher: Matcher, stance: Stance) -> Stance:
    """With the target's relief, and each limb clear of what it has come to lie over."""
    change = target.relief_at(stance.points) - stance.scale * source.relief_at(source.proxy.points)
    depths, sheet = source.proxy.smoothed(change, 30), replace(source.proxy, points=stance.points)
    for limb in overlapping_limbs(matcher, stance):
        middles, heights = stance.scale * source.middles + depths, 1.15 * stance.scale * source.heights
        side = 1 if limb.in_front else -1
        depths = depths + clearance(sheet, source.faces, middles, heights, limb.reach > 0, limb.free, side)
    return replace(stance, depths=np.asarray(depths))
