"""Refines a noisy match between surfaces into a smooth one that keeps distances along them."""

import numpy as np
from scipy import linalg

from ...contract.arrays import Floats
from .matching import SHARPNESS, Matcher, Matches, Samples
from .rotations import unit

_HARMONICS = (10, 14, 20, 28, 40)
_CORE_SHARES = (0.35, 0.35, 0.45, 0.55, 0.65, 0.75, 0.85, 1, 1, 1)  # of each shape, from its middle outward
_AGREEMENT = 80  # the weight of distances along the surface, in a score


def nearest_alike(matcher: Matcher, nearness: Floats) -> Matches:
    """With no refinement, which suits parts that are not joined alike in both shapes."""
    return matcher.best(SHARPNESS * matcher.likeness + nearness)


def zoomed_out(matcher: Matcher, nearness: Floats) -> Matches:
    """Two-way ZoomOut: orthogonal functional maps of rising size, each fitted to the matches of the one before.

    The features stay part of every round, since the harmonics alone cannot tell left from right.
    """
    scores = SHARPNESS * matcher.likeness + nearness
    bases, matches = [_harmonics(each) for each in (matcher.source, matcher.target)], matcher.best(scores, 0.9)
    for count in _HARMONICS:
        own, other = (basis[:, :count] for basis in bases)
        left, _, right = np.linalg.svd((own[matches.source].T * matches.weights) @ other[matches.target])
        mapped = unit(own @ (left @ right).astype(np.float32)) @ unit(other).T
        matches = matcher.best(0.5 * scores + SHARPNESS * mapped, 0.9)
    for width in np.geomspace(0.25, 0.12, 4):
        matches = matcher.best(0.3 * scores + _agreement(matcher, matches, width), 0.95)
    return matches


def grown_from_the_middle(matcher: Matcher, nearness: Floats, belief: float = 1.0) -> Matches:
    """Matches spread from the trunk along the limbs, so each limb finds the one that grows from the same place.

    Features take the forward arm for the forward arm, whichever side it is on; with little `belief` in them, limbs
    keep their sides.
    """
    own, other = (_remoteness(each) for each in (matcher.source, matcher.target))
    alike = belief * SHARPNESS * matcher.likeness
    matches = matcher.best(alike + nearness)
    for number, (share, width) in enumerate(zip(_CORE_SHARES, np.geomspace(0.25, 0.08, 10), strict=True)):
        inner = np.maximum(own[matches.source], other[matches.target]) < share
        scores = 0.3 * (alike + (1 - number / len(_CORE_SHARES)) ** 2 * nearness)
        matches = matcher.best(scores + _agreement(matcher, matches.only(inner | ~inner.any()), width), 0.95)
    return matches


def _agreement(matcher: Matcher, matches: Matches, width: float) -> Floats:
    """Scores for how alike two samples' distances to the matched pairs are."""
    firmest = matches.only(np.argsort(-matches.weights)[: len(matcher.likeness) : 2])
    weights = np.sqrt(firmest.weights, dtype=np.float32)[:, None]
    own, other = (
        unit((np.exp(-np.minimum(samples.distances[index] / np.float32(width), 20)) * weights).T)
        for samples, index in ((matcher.source, firmest.source), (matcher.target, firmest.target))
    )
    return _AGREEMENT * own @ other.T


def _remoteness(samples: Samples) -> Floats:
    """The share of the samples that are more central than each."""
    return np.argsort(np.argsort(samples.distances @ samples.graph.shares)) / len(samples.index)


def _harmonics(samples: Samples) -> Floats:
    """The Laplacian's lowest eigenfunctions, as the highest of a short-time heat kernel."""
    shares, count = samples.graph.shares, len(samples.index)
    heat = np.exp(-np.minimum(samples.distances**2 * count / 3, 30))
    roots = np.sqrt(shares / (heat @ shares)).astype(np.float32)
    top = max(count - _HARMONICS[-1], 0), count - 1
    vectors = linalg.eigh(heat * roots[:, None] * roots, subset_by_index=top, check_finite=False)[1]
    return (vectors[:, ::-1] / np.sqrt(shares)[:, None]).astype(np.float32)
