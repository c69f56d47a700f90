"""Refines a noisy match between surfaces into a smooth one that keeps distances along them."""

import numpy as np
from scipy import linalg

from ...contract.arrays import Floats
from .graph import Graph
from .matching import Matcher, Matches, Samples
from .rotations import unit


class Refiner:
    def __init__(self, matcher: Matcher) -> None:
        self._matcher, graphs = matcher, (matcher.source.graph, matcher.target.graph)
        self._distances = [_distances(samples) for samples in (matcher.source, matcher.target)]
        self._bases = [_harmonics(graph, each, 40) for graph, each in zip(graphs, self._distances, strict=True)]

    def refined(self, scores: Floats) -> Matches:
        """`scores` say how alike each pair of samples is, and stay part of every round."""
        matches = self._matcher.closed_loops(self._matcher.plan(scores, 0.9))
        for count in (10, 14, 20, 28, 40):
            matches = self._matcher.closed_loops(
                self._matcher.plan(0.5 * scores + 20 * self._zoom_out(matches, count), 0.9)
            )
        for width in np.geomspace(0.25, 0.12, 5):
            matches = self._matcher.closed_loops(
                self._matcher.plan(0.3 * scores + 80 * self._agreement(matches, width), 0.95)
            )
        return matches

    def _zoom_out(self, matches: Matches, count: int) -> Floats:
        """One round of two-way ZoomOut: likeness under the orthogonal functional map that fits the matches."""
        own, other = (basis[:, :count] for basis in self._bases)
        left, _, right = np.linalg.svd((own[matches.source].T * matches.weights) @ other[matches.target])
        return unit(own @ (left @ right).astype(np.float32)) @ unit(other).T

    def _agreement(self, matches: Matches, width: float) -> Floats:
        """How alike two samples' distances to the matched pairs are."""
        weights = np.sqrt(matches.weights[::3]).astype(np.float32)
        own, other = (
            unit(np.exp(-np.minimum(each[:, index[::3]] / np.float32(width), 8)) * weights)
            for each, index in zip(self._distances, (matches.source, matches.target), strict=True)
        )
        return own @ other.T


def _distances(samples: Samples) -> Floats:
    graph = samples.graph
    return (graph.geodesics(np.arange(len(graph.points))) / graph.size).astype(np.float32)


def _harmonics(graph: Graph, distances: Floats, count: int) -> Floats:
    """The Laplacian's lowest eigenfunctions, as the highest of a short-time heat kernel."""
    heat = np.exp(-np.minimum(distances**2 * len(distances) / 3, 30))
    roots = np.sqrt(graph.shares / (heat @ graph.shares)).astype(np.float32)
    top = max(len(roots) - count, 0), len(roots) - 1
    vectors = linalg.eigh(heat * roots[:, None] * roots, subset_by_index=top, check_finite=False)[1]
    return (vectors[:, ::-1] / np.sqrt(graph.shares)[:, None]).astype(np.float32)
