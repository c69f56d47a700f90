"""Moves the nodes from one frame to the next, by the optical flow from the splats' picture to each camera's."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import cg

from ....contract.arrays import Bytes, Floats, Ints
from ....contract.cameras import Camera
from ....contract.splats import Splats
from ...splats.render import render
from ...threads import side_by_side
from ..footage.capture import projection
from ..footage.flow import flow_between, sampled
from .rig import Rig, Skin, carried, turned

_ROUNDS, _SOLVES = 3, 2
_WITNESSES = 12  # splats a node whose flow is looked up
_STIFFNESS, _DAMPING = 0.15, 0.003
_TEARING = 0.5  # of the nodes' spacing: a link that is strained by more lets go
_DEPTH_WEIGHT = 0.03


class Sight(NamedTuple):
    """What one camera shows of the frame to be reached."""

    camera: Camera
    pixels: Bytes
    background: Floats  # the picture of what does not move
    nearness: Floats | None = None  # where no other camera tells the depth


def predict(rig: Rig, frame: int, last: int, known: bool) -> None:
    """Goes on from the last frame, and with most of its speed if the one before that is `known`."""
    rig.turns[frame], rig.shifts[frame] = rig.turns[last], rig.shifts[last]
    if known:
        rig.shifts[frame] += 0.6 * (rig.shifts[last] - rig.shifts[2 * last - frame])


def follow(
    rig: Rig, moving: Splats, skin: Skin, frame: int, sights: Sequence[Sight], random: np.random.Generator
) -> None:
    solid = np.flatnonzero(moving.opacities > 0.3)
    chosen = random.permutation(solid)[: _WITNESSES * len(rig.nodes)]
    for _ in range(_ROUNDS if len(chosen) else 0):
        posed = rig.posed(moving, skin, frame)
        pulls = side_by_side(lambda sight, posed=posed: _pull(posed, chosen, sight), sights)
        for _ in range(_SOLVES):
            _solve(rig, moving.centres[chosen], skin[chosen], frame, pulls)


def projected(points: Floats, camera: Camera) -> tuple[Floats, Floats]:
    """Columns and rows, and depths."""
    matrix = np.asarray(projection(camera), np.float32)
    seen = points @ matrix[:, :3].T + matrix[:, 3]
    depth = np.maximum(seen[:, 2], 1e-3)
    return seen[:, :2] / depth[:, None], depth


class _Pull(NamedTuple):
    targets: Floats  # (n, 3), at each splat's present depth
    rays: Floats  # (n, 3), unit vectors along which the camera cannot tell
    trust: Floats  # (n,)
    pixel: float  # its size at the splats
    along: float  # the weight of the targets' depth


def _pull(posed: Splats, chosen: Ints, sight: Sight) -> _Pull:
    camera, drawn = sight.camera, render(posed, sight.camera)
    picture = drawn.colours + (1 - drawn.alpha[..., None]) * sight.background
    own, other = (
        cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (cv2.convertScaleAbs(picture, alpha=255), sight.pixels)
    )
    places, depth = projected(posed.centres[chosen], camera)
    ends = places + sampled(flow_between(own, other, 0, 3), places)
    mismatch = abs(sampled(sight.pixels, ends) / np.float32(255) - sampled(picture, places)).mean(1)
    on_top = sampled(drawn.nearness, places) * depth < 1.02
    inside = ((ends > 0) & (ends < (camera.width - 1, camera.height - 1))).all(1)
    depth = depth if sight.nearness is None else 1 / sampled(sight.nearness, ends)
    rays = (
        np.c_[(ends + 0.5 - (camera.cx, camera.cy)) / (camera.fx, camera.fy), np.ones(len(ends))]
        @ camera.world_to_camera[:3, :3]
    )
    trust = on_top * inside / (1 + (mismatch / 0.08) ** 2)
    pixel, along = float(np.median(depth)) / camera.fx, _DEPTH_WEIGHT * (sight.nearness is not None)
    return _Pull(
        camera.position + depth[:, None] * rays, rays / np.linalg.norm(rays, axis=1, keepdims=True), trust, pixel, along
    )


def _solve(rig: Rig, points: Floats, skin: Skin, frame: int, pulls: Sequence[_Pull]) -> None:
    """One step of Gauss-Newton on each node's shift and turn, the turn scaled by the spacing."""
    places = carried(points, skin.bones, skin.weights, rig.nodes, rig.turns[frame], rig.shifts[frame])
    firmness, wanted = np.zeros((len(points), 3, 3)), np.zeros((len(points), 3))
    for pull in pulls:
        misses = pull.targets - places
        deep = (misses * pull.rays).sum(1)
        aside = np.linalg.norm(misses - deep[:, None] * pull.rays, axis=1)
        weights = pull.trust / (1 + aside / (2 * pull.pixel)) / len(pulls) ** 0.5
        lengthwise = pull.along / (1 + (deep / (4 * rig.spacing)) ** 2)
        block = weights[:, None, None] * (
            np.eye(3) - (1 - lengthwise[:, None, None]) * pull.rays[:, :, None] * pull.rays[:, None]
        )
        firmness, wanted = firmness + block, wanted + (block @ misses[..., None])[..., 0]
    arms = (rig.turns[frame, skin.bones] @ (points[:, None] - rig.nodes[skin.bones])[..., None])[..., 0]
    data = _rows(skin.bones, skin.weights[..., None, None] * _levers(arms / rig.spacing), len(rig.nodes))
    diagonal = sparse.bsr_matrix((firmness, np.arange(len(points)), np.arange(len(points) + 1)))
    links, strains = _links(rig, frame)
    system = data.T @ (diagonal @ data) + links.T @ links + _DAMPING * sparse.eye(6 * len(rig.nodes))
    forces = data.T @ wanted.ravel() - links.T @ strains
    steps = cg(system.tocsr(), forces, rtol=1e-3, maxiter=60, M=sparse.diags(1 / system.diagonal()))[0].reshape(-1, 6)
    rig.shifts[frame] += steps[:, :3]
    rig.turns[frame] = turned(rig.turns[frame], (steps[:, 3:] / rig.spacing).clip(-0.5, 0.5))


def _links(rig: Rig, frame: int) -> tuple[sparse.bsr_matrix, Floats]:
    """The weighted strains' derivatives, and their values."""
    (neighbours, holds), strains = rig.links, rig.strains(frame)
    weights = np.sqrt(_STIFFNESS * holds / (1 + (np.linalg.norm(strains, axis=2) / (_TEARING * rig.spacing)) ** 2))
    arms = (rig.turns[frame, neighbours] @ (rig.nodes[:, None] - rig.nodes[neighbours])[..., None])[..., 0]
    blocks = np.stack([_levers(arms / rig.spacing), -_levers(0 * arms)], 2) * weights[..., None, None, None]
    pairs = np.stack(np.broadcast_arrays(neighbours, np.arange(len(rig.nodes))[:, None]), 2)
    return _rows(pairs.reshape(-1, 2), blocks, len(rig.nodes)), (weights[..., None] * strains).ravel()


def _levers(arms: Floats) -> Floats:
    """(..., 3, 6): how a point at the end of each arm moves with its node's shift and turn."""
    return np.concatenate([np.broadcast_to(np.eye(3), (*arms.shape, 3)), np.cross(arms[..., None, :], np.eye(3))], -1)


def _rows(nodes: Ints, blocks: Floats, count: int) -> sparse.bsr_matrix:
    starts = nodes.shape[1] * np.arange(len(nodes) + 1)
    return sparse.bsr_matrix((blocks.reshape(-1, 3, 6), nodes.ravel(), starts), (3 * len(nodes), 6 * count))
