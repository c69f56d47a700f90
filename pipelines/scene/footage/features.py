"""SIFT features of photos, and the matches between them."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from ....contract.arrays import Bytes, Floats, Ints, Mask
from .batches import in_batches

_MOST_FEATURES = 4000
_RATIO, _SLANTED_RATIO = 0.85, 0.8  # of a match's distance to the second best's
_SCOUTS = 300  # a photo's largest features, which tell which others are worth matching
_PARTNERS = 10
_SQUEEZES = ((1, 1), (0.6, 1), (0.36, 1), (1, 0.6))
_NEIGHBOURS, _COMPANIONS = 10, 3
_SPOT = 3  # pixels


class Features(NamedTuple):
    """The picture's own come first, from the largest down. Those of its squeezed copies follow."""

    places: Floats  # (n, 2), with pixel centres at half integers
    descriptors: Floats  # (n, 128), of unit length
    starts: Ints  # (copies + 2,)


def describe(pixels: Bytes, slanted: bool = False) -> Features:
    """SIFT bears a change of view of some 30 degrees. `slanted` adds copies that mimic a greater one."""
    grey = cv2.createCLAHE(2.0, (4, 4)).apply(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    places, descriptors = zip(*(_detected(grey, each) for each in _SQUEEZES[: None if slanted else 1]), strict=True)
    return Features(np.concatenate(places), np.concatenate(descriptors), np.cumsum([0, *map(len, places)]))


def _detected(grey: Bytes, squeeze: tuple[float, float]) -> tuple[Floats, Floats]:
    size = np.multiply(grey.shape[::-1], squeeze).round().astype(int)
    most = round(_MOST_FEATURES * squeeze[0] * squeeze[1])
    detector = cv2.SIFT.create(most, contrastThreshold=0.01, enable_precise_upscale=True)
    points, descriptors = detector.detectAndCompute(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), None)  # type: ignore[call-overload]
    if not points:
        return np.empty((0, 2), np.float32), np.empty((0, 128), np.float32)
    order = np.lexsort(np.array([(*point.pt, point.angle, -point.size) for point in points]).T)
    rooted = np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1e-9))
    places = (np.array([point.pt for point in points])[order] + 0.5) * grey.shape[::-1] / size
    return places.astype(np.float32), rooted[order]


def match_photos(first: Features, second: Features) -> Ints:
    """(n, 2). Each copy is matched on its own against the other photo, and each spot is used once."""
    copies = range(1, len(first.starts) - 1)
    found = []
    for a, b in [(0, 0), *((0, each) for each in copies), *((each, 0) for each in copies)]:
        ours, theirs = (
            side.descriptors[side.starts[at] : side.starts[at + 1]] for side, at in ((first, a), (second, b))
        )
        own = _matches_between(ours, theirs, _SLANTED_RATIO if a or b else _RATIO)
        found.append(np.add(own, (first.starts[a], second.starts[b])))
    matches = np.concatenate(found)
    for side, features in enumerate((first, second)):
        spots = (features.places[matches[:, side]] // _SPOT) @ (1, 1j)
        matches = matches[np.sort(np.unique(spots, return_index=True)[1])]
    return matches[_in_company(first.places[matches[:, 0]], second.places[matches[:, 1]])]


def _in_company(ours: Floats, theirs: Floats) -> Mask:
    """The matches that keep their neighbours from one photo to the other, as those made by chance do not."""
    count = min(_NEIGHBOURS, len(ours) // 5)
    if count < _COMPANIONS:
        return np.zeros(len(ours), bool)
    here, there = (np.array(KDTree(places).query(places, count + 1)[1])[:, 1:] for places in (ours, theirs))
    return (here[:, :, None] == there[:, None]).sum((1, 2)) >= _COMPANIONS


def _matches_between(first: Floats, second: Floats, ratio: float = _RATIO) -> Ints:
    """(n, 2): the unit descriptors that are each other's best match, and clearly so."""
    if min(len(first), len(second)) < 2:
        return np.empty((0, 2), int)
    likeness, rows = first @ second.T, np.arange(len(first))
    best = likeness.argmax(1)
    scores = likeness[rows, best]
    mutual = scores >= likeness.max(0)[best]
    likeness[rows, best] = -1
    return np.c_[rows, best][mutual & (1 - scores < ratio**2 * (1 - likeness.max(1)))]


def match_all(features: Sequence[Features], advance: Callable[[float], None]) -> dict[tuple[int, int], Ints]:
    """Each photo against those most like it, so that the work grows with the photos and not with their pairs."""
    pairs = _promising_pairs(features)
    found = in_batches(lambda pair: match_photos(features[pair[0]], features[pair[1]]), pairs, advance)
    return dict(zip(pairs, found, strict=True))


def _promising_pairs(features: Sequence[Features]) -> list[tuple[int, int]]:
    pairs, counts = list(combinations(range(len(features)), 2)), np.zeros((len(features),) * 2)
    if len(features) <= 1.5 * _PARTNERS:
        return pairs
    for a, b in pairs:
        scouts = features[a].descriptors[:_SCOUTS], features[b].descriptors[:_SCOUTS]
        counts[a, b] = counts[b, a] = len(_matches_between(*scouts)) + _SCOUTS * (b == a + 1)
    enough = np.sort(counts, 1)[:, -_PARTNERS]
    return [(a, b) for a, b in pairs if counts[a, b] >= max(min(enough[a], enough[b]), 1)]
