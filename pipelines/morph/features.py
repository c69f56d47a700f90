"""A DINOv2 feature for each proxy point, gathered from every view that shows it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import sparse

from ...contract.arrays import Floats, Ints, Mask
from ..job import Job
from ..models.dino import Dino
from ..models.networks import PATCH
from .graph import Graph, factorised
from .rotations import unit
from .shape import Shape, View

LAYERS = (11, 12)  # earlier blocks do not survive a turn of the subject


@dataclass(frozen=True, eq=False)
class Features:
    values: Floats  # (n, 768), of unit length
    seen: Mask  # the others take theirs from the points around them
    overall: Floats  # (768,), the shape's own feature


def describe(shape: Shape, job: Job) -> Features:
    weights, views = job.weights("features"), list(shape.views())
    inputs = views, shape.proxy.edges, weights.name
    return Features(**job.cached("features", inputs, lambda: vars(_gather(shape.proxy, views, Dino(weights), job))))


def _gather(proxy: Graph, views: Iterable[View], dino: Dino, job: Job) -> Features:
    sums, clarity = np.zeros((len(proxy.points), 384 * len(LAYERS)), np.float32), np.zeros(len(proxy.points))
    for view in (each for each in views if each.covered.any()):  # a sheet may be seen edge on
        job.advance(0)
        rows, columns = (side // PATCH for side in view.covered.shape)
        cover = cv2.resize(view.covered.astype(np.float32), (columns, rows), interpolation=cv2.INTER_AREA)
        wanted = cv2.dilate((cover > 0).astype(np.uint8), cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))) > 0
        sums += _sampler(view, cover, wanted) @ dino.subject_tokens(view.colours, wanted, LAYERS)
        clarity += view.clarity
    seen = clarity > 0.02
    seen |= ~seen.any()
    values = unit(_spread_to_hidden(proxy, unit(sums), seen))
    return Features(values, seen, unit((proxy.shares * seen) @ values))


def _sampler(view: View, cover: Floats, wanted: Mask) -> sparse.csr_matrix:
    """(points, wanted patches): bilinear, trusting each patch as far as the subject fills it."""
    places = view.pixels / PATCH - 0.5
    corners = np.floor(places)[:, None] + [[0, 0], [1, 0], [0, 1], [1, 1]]
    x, y = corners.clip(0, np.array(cover.shape[::-1]) - 1).astype(int).transpose(2, 0, 1)
    weights = (1 - np.abs(corners - places[:, None])).prod(2) * (cover[y, x] + 0.05) * wanted[y, x]
    weights *= (view.clarity / (weights.sum(1) + 1e-9))[:, None]
    number = (np.cumsum(wanted).reshape(wanted.shape) - 1).clip(0)
    entries = weights.ravel().astype(np.float32), number[y, x].ravel(), np.arange(0, weights.size + 1, 4)
    return sparse.csr_matrix(entries, (len(places), wanted.sum()))


def _spread_to_hidden(proxy: Graph, values: Floats, seen: Mask) -> Floats:
    if not seen.all():
        rows = proxy.laplacian(np.ones(len(proxy.edges)))[~seen]
        values[~seen] = factorised(rows[:, ~seen]).solve(-(rows[:, seen] @ values[seen]))
    return values


def updated(own: Features, reached: Features, under: Ints) -> Features:
    """Half its own, and half those of the key that it has reached, which looks more like the next."""
    return replace(own, values=unit(own.values + reached.values[under]))


def likeness(first: Features, second: Features, rows: Floats, columns: Floats) -> Floats:
    """Cosine similarity between the given points of each, once what all of them share is taken away."""
    own, other = first.values[rows], second.values[columns]
    return unit(own - own.mean(0)) @ unit(other - other.mean(0)).T
