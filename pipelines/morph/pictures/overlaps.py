"""Finds the limbs and separate things that a fit has laid over, under or against the rest of a sheet."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from ....contract.arrays import Floats, Mask
from ..deformation import Stance
from ..matching import Matcher

# Lengths are in units of the shape's size.
_TOUCHING = 0.035
_APART = 0.22  # along the sheet
_LEAST_CONTACT = 0.006  # of the area
_LARGEST_LIMB = 0.3
_LEAST_THING = 0.015
_CLEARLY = 0.05  # more alike
_MOST_LIMBS = 4
JOINT = 0.12  # how far a limb reaches into the body


@dataclass(frozen=True, eq=False)
class Limb:
    reach: Floats  # for each proxy point, how far it lies inside the limb's end of the joint; negative in the body
    in_front: bool
    lookalikes: Floats  # (n, 3), places in the picture that look like it and like nothing else

    @property
    def free(self) -> Mask:
        return self.reach > JOINT


def overlapping_limbs(matcher: Matcher, stance: Stance) -> list[Limb]:
    samples, graph = matcher.source, matcher.source.graph
    places, distances = stance.points[samples.index], samples.distances
    close, parts = (
        cdist(places, places) < _TOUCHING * stance.scale * graph.size,
        samples.shape.proxy.parts[samples.index],
    )
    meeting = close & (distances > _APART) & (parts[:, None] == parts)
    remoteness, likeness = distances @ graph.shares, matcher.likenesses_at(stance.points)
    limbs = _things(matcher, close, likeness)
    while meeting.any() and len(limbs) < _MOST_LIMBS:
        seed, middle = np.where(meeting.any(1), remoteness, -1).argmax(), remoteness.argmin()
        beyond = distances[middle] > distances[middle, seed] + 0.8 * distances[seed] - 1e-6
        tip = np.where(beyond, distances[middle], -1).argmax()
        along = distances[tip]
        lying = (meeting & (along > along[:, None] + _APART / 2)).any(1)
        lying[seed] = True
        pieces = graph.pieces(lying[graph.edges].all(1))
        contact = pieces == pieces[seed]
        length = along[contact].max() + _APART / 4
        free, under = along < length, meeting[contact].any(0) & ~contact
        meeting[contact] = meeting[:, contact] = False
        taken = any((each.reach[samples.index] > 0)[free].any() for each in limbs)
        if taken or not under.any() or graph.shares @ contact < _LEAST_CONTACT or graph.shares @ free > _LARGEST_LIMB:
            continue
        from_tip = samples.shape.proxy.geodesics(samples.index[[tip]])[0] / graph.size
        reach = np.median((from_tip[samples.index] / along.clip(1e-6))[free]) * length + JOINT - from_tip
        limbs.append(Limb(reach, _shows(likeness, contact, under), _lookalikes(matcher, free)))
    return limbs


def _things(matcher: Matcher, close: Mask, likeness: Floats) -> list[Limb]:
    """Each is a limb with no joint. The largest is the body."""
    samples, proxy, things = matcher.source, matcher.source.shape.proxy, []
    shares, parts = np.bincount(proxy.parts, proxy.shares), proxy.parts[samples.index]
    for part in np.argsort(-shares)[1 : _MOST_LIMBS + 1]:
        meeting = close & (parts == part)[:, None] & (shares[parts] > shares[part])
        if shares[part] > _LEAST_THING and meeting.any():
            in_front = _shows(likeness, meeting.any(1), meeting.any(0))
            things.append(Limb(np.where(proxy.parts == part, 1.0, -1.0), in_front, _lookalikes(matcher, parts == part)))
    return things


def _lookalikes(matcher: Matcher, limb: Mask) -> Floats:
    return matcher.target.graph.points[matcher.likeness[limb].max(0) > matcher.likeness[~limb].max(0) + _CLEARLY]


def _shows(likeness: Floats, contact: Mask, under: Mask) -> bool:
    """Of two parts in one place, the nearer looks like the picture there. In doubt, it is the limb."""
    return bool(likeness[contact].mean() > likeness[under].mean() - 0.05)
