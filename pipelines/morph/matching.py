"""Which points of one shape are which of another."""

from dataclasses import dataclass

import numpy as np

from ...contract.arrays import Floats, Ints
from .deformation import Pulls
from .features import Features, likeness
from .graph import Graph, coarsen
from .shape import Shape

LOOP_REACH = 0.04  # a match counts for little if the way there and back ends further off than this


@dataclass(frozen=True, eq=False)
class Samples:
    """The few points of a shape that are matched."""

    shape: Shape
    index: Ints  # into the proxy
    graph: Graph
    cell: Ints  # each proxy point's sample

    @staticmethod
    def of(shape: Shape, count: int) -> "Samples":
        coarse = coarsen(shape.proxy, count)
        return Samples(shape, coarse.chosen, coarse.graph, coarse.cell)


@dataclass(frozen=True, eq=False)
class Matches:
    source: Ints  # samples
    target: Ints
    weights: Floats  # summing to at most one


class Matcher:
    def __init__(self, source: Samples, target: Samples, own: Features, other: Features) -> None:
        self.source, self.target = source, target
        self.likeness = likeness(own, other, source.index, target.index)
        self.seen = own.seen[source.index], other.seen[target.index]
        self.masses = source.graph.shares.astype(np.float32), target.graph.shares.astype(np.float32)

    def plan(self, scores: Floats, balance: float, rounds: int = 12) -> Floats:
        """Sinkhorn's scaling of exp(scores). At a `balance` of one, every area of each shape must find its like."""
        scores = scores - np.float32(balance) * scores.max(1, keepdims=True)
        kernel = np.exp(np.maximum(scores - scores.max(), np.float32(-40)))
        rows, columns = self.masses
        down, across = np.ones_like(rows), np.ones_like(columns)
        for _ in range(rounds):
            down = (kernel @ (across * columns) + np.float32(1e-12)) ** np.float32(-balance)
            across = ((down * rows) @ kernel + np.float32(1e-12)) ** np.float32(-balance)
        kernel *= down[:, None]
        kernel *= across
        return kernel

    def closed_loops(self, plan: Floats) -> Matches:
        """Each sample's best match, both ways, weighted by how near the way back ends to where it began."""
        forward, back = plan.argmax(1), plan.argmax(0)
        weights = []
        for graph, there, home in ((self.source.graph, forward, back), (self.target.graph, back, forward)):
            miss = np.linalg.norm(graph.points[home[there]] - graph.points, axis=1) / graph.size
            weights.append(graph.shares / 2 / (1 + (miss / LOOP_REACH) ** 2) ** 2)
        source, target = np.r_[np.arange(len(forward)), back], np.r_[forward, np.arange(len(back))]
        return Matches(source, target, np.concatenate(weights))

    def by_features(self) -> Matches:
        return self.visible(self.closed_loops(self.plan(self.likeness * 20, 0.8)))

    def nearness(self, points: Floats, reach: float) -> Floats:
        """Scores for how close each source sample, with the proxy moved to `points`, is to each target sample."""
        scale = reach * self.target.graph.size
        own = ((points[self.source.index] - self.target.shape.centre) / scale).astype(np.float32)
        other = ((self.target.graph.points - self.target.shape.centre) / scale).astype(np.float32)
        squared = (own**2).sum(1)[:, None] + (other**2).sum(1) - 2 * own @ other.T
        return -2 * np.log1p(squared / 4 + 1e-3)

    def scores(self, points: Floats, normals: Floats, reach: float) -> Floats:
        scores = 20 * self.likeness + 2 * self.nearness(points, reach)
        if not self.source.shape.flat:
            other = self.target.shape.normals[self.target.index]
            scores += (2 * normals[self.source.index]).astype(np.float32) @ other.astype(np.float32).T
        return scores

    def near(self, points: Floats, normals: Floats, reach: float) -> Matches:
        return self.visible(self.closed_loops(self.plan(self.scores(points, normals, reach), 0.8)))

    def visible(self, matches: Matches) -> Matches:
        if not self.source.shape.flat:
            return matches
        seen = self.seen[0][matches.source] & self.seen[1][matches.target]
        alike = self.likeness[matches.source, matches.target].clip(0.05) ** 1
        return Matches(matches.source, matches.target, matches.weights * seen * alike)

    def pulls(self, matches: Matches, points: Floats, reach: float, strength: float) -> Pulls:
        """Matches further off than `reach` count for little."""
        index, goals = self.source.index[matches.source], self.target.graph.points[matches.target]
        return Pulls(
            index, goals, strength * matches.weights * trust(points[index] - goals, reach * self.target.graph.size)
        )


def trust(offsets: Floats, reach: float) -> Floats:
    """Cauchy's weights."""
    return 1 / (1 + (offsets**2).sum(1) / reach**2)
