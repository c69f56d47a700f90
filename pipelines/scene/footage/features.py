"""SIFT features of photos, and the matches between them."""

from collections.abc import Callable, Sequence
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np

from ....contract.arrays import Bytes, Floats, Ints
from .batches import in_batches

_MOST_FEATURES = 4000
_RATIO = 0.85  # of a match's distance to the second best's
_SCOUTS = 300  # a photo's largest features, which tell which others are worth matching
_PARTNERS = 10


class Features(NamedTuple):
    """The largest first."""

    places: Floats  # (n, 2), with pixel centres at half integers
    descriptors: Floats  # (n, 128), of unit length


def describe(pixels: Bytes) -> Features:
    grey = cv2.createCLAHE(2.0, (4, 4)).apply(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    detector = cv2.SIFT.create(_MOST_FEATURES, contrastThreshold=0.01, enable_precise_upscale=True)
    points, descriptors = detector.detectAndCompute(grey, None)  # type: ignore[call-overload]
    if not points:
        return Features(np.empty((0, 2), np.float32), np.empty((0, 128), np.float32))
    order = np.lexsort(np.array([(*point.pt, point.angle, -point.size) for point in points]).T)
    rooted = np.sqrt(descriptors / (descriptors.sum(1, keepdims=True) + 1e-9))
    return Features(np.array([point.pt for point in points], np.float32)[order] + 0.5, rooted[order])


def matches_between(first: Floats, second: Floats, ratio: float = _RATIO) -> Ints:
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
    found = in_batches(
        lambda pair: matches_between(features[pair[0]].descriptors, features[pair[1]].descriptors), pairs, advance
    )
    return dict(zip(pairs, found, strict=True))


def _promising_pairs(features: Sequence[Features]) -> list[tuple[int, int]]:
    pairs, counts = list(combinations(range(len(features)), 2)), np.zeros((len(features),) * 2)
    if len(features) <= 1.5 * _PARTNERS:
        return pairs
    for a, b in pairs:
        scouts = features[a].descriptors[:_SCOUTS], features[b].descriptors[:_SCOUTS]
        counts[a, b] = counts[b, a] = len(matches_between(*scouts)) + _SCOUTS * (b == a + 1)
    enough = np.sort(counts, 1)[:, -_PARTNERS]
    return [(a, b) for a, b in pairs if counts[a, b] >= max(min(enough[a], enough[b]), 1)]
