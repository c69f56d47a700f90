"""Trains splats with their deformation: a back end for the usual loop, which poses them for each camera's frame.

The loop's loss is L1 and SSIM. Total variation is added as a proximal step: each value moves by a fixed small amount
toward what its neighbours in time or space would have it be.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ....contract.arrays import Floats, Ints
from ....contract.cameras import Camera
from ....contract.motion import BONES
from ....contract.splats import CONSTANT_HARMONIC
from ...kernels import kernel
from ...splats.back_end import Poseable
from ...splats.table import CENTRE, LOG_SCALE, LOGIT, ROTATION
from .rig import Rig, Skin, carried, product, quaternions, turned

_COLOUR_GAIN, _LOGIT_GAIN = 1.0 / CONSTANT_HARMONIC, 12.0
_SPACE_VARIATION, _TIME_VARIATION = 0.15, 0.05  # against a node's step
_LOOK_VARIATION = 0.1  # against a look's step


@dataclass(frozen=True)
class Freedom:
    node_pixels: float  # the first steps' size
    looks: float  # how fast each frame's own colours and opacities may change
    still_splats: bool  # whether those that do not move are trained too


class DeformingBackEnd:
    """The first splats move. `looks` (frames, moving, 4) are added to their logits and constant harmonics."""

    def __init__(self, inner: Poseable, rig: Rig, skin: Skin, looks: Floats, freedom: Freedom) -> None:
        self._inner = inner
        self._rig, self._skin, self._looks, self._freedom = rig, skin, looks, freedom
        self._means, self._square = (
            np.zeros((len(rig.shifts), len(rig.nodes), 6), np.float32),
            np.zeros((len(rig.nodes), 6)),
        )
        self._first_rate = 0.0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)

    def draw(self, camera: Camera) -> Any:
        rig, skin, frame = self._rig, self._skin, camera.frame or 0
        self._camera, self._rest = camera, self._inner.leading_rows(len(skin.bones))
        self._turns, posed = quaternions(rig.turns[frame])[skin.bones[:, 0]], self._rest.copy()
        centres = self._rest[:, CENTRE:LOG_SCALE].copy()
        posed[:, CENTRE:LOG_SCALE] = carried(
            centres, skin.bones, skin.weights, rig.nodes, rig.turns[frame], rig.shifts[frame]
        )
        posed[:, ROTATION:LOGIT] = product(self._turns, self._rest[:, ROTATION:LOGIT].copy())
        posed[:, LOGIT:] += self._looks[frame]
        self._inner.set_leading_rows(posed)
        return self._inner.draw(camera)

    def descend(self, drawing: Any, gradients: Any, rates: Floats, fading: float) -> None:
        rig, skin, frame, moving = self._rig, self._skin, self._camera.frame or 0, len(self._rest)
        pulls, weight = self._inner.leading_gradients(gradients, moving)
        pulls = np.where(weight[:, None] > 0, pulls, np.float32(0))
        by_nodes = _pulled_back(pulls, self._rest, skin.bones, skin.weights, rig.nodes, rig.turns[frame])
        pulls[:, ROTATION:LOGIT] = product(
            self._turns * np.asarray([1, -1, -1, -1], np.float32), pulls[:, ROTATION:LOGIT].copy()
        )
        self._inner.set_leading_gradients(gradients, pulls, not self._freedom.still_splats)
        self._inner.set_leading_rows(self._rest)
        self._first_rate = self._first_rate or float(rates[LOGIT])
        pace = float(rates[LOGIT]) / self._first_rate
        self._move_nodes(frame, by_nodes, pace)
        _change_looks(self._looks, frame, pulls, weight, np.asarray(pace * self._freedom.looks, np.float32))
        self._inner.descend(drawing, gradients, rates, fading)

    def _move_nodes(self, frame: int, gradient: Floats, pace: float) -> None:
        rig, camera = self._rig, self._camera
        reach = (
            pace
            * self._freedom.node_pixels
            * np.linalg.norm(rig.nodes - camera.position, axis=1, keepdims=True)
            / camera.fx
        )
        self._means[frame] += 0.3 * (gradient - self._means[frame])
        self._square = np.maximum(0.98 * self._square + 0.02 * gradient**2, 0.1 * gradient**2)
        typical = self._square.reshape(-1, 2, 3).mean(2).repeat(3, 1)  # alike along each axis, so that no ray drifts
        steps = -reach * self._means[frame] / (np.sqrt(typical + 0.02 * typical.mean(0)) + 1e-12)
        holds = rig.links[1][..., None]
        steps[:, :3] += _capped((holds * rig.strains(frame)).sum(1) / (holds.sum(1) + 0.1), _SPACE_VARIATION * reach)
        if 0 < frame < len(rig.shifts) - 1:
            bend = (rig.shifts[frame - 1] + rig.shifts[frame + 1]) / 2 - rig.shifts[frame]
            steps[:, :3] += _capped(bend, _TIME_VARIATION * reach)
        rig.shifts[frame] += steps[:, :3]
        rig.turns[frame] = turned(rig.turns[frame], steps[:, 3:] / rig.spacing)


def _capped(vectors: Floats, most: Floats) -> Floats:
    return vectors * np.minimum(0.5, most / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12))


@kernel
def _pulled_back(pulls: Floats, rest: Floats, bones: Ints, weights: Floats, nodes: Floats, turns: Floats) -> Floats:
    """Turns the gradients of the posed centres into those at rest. Returns those of the nodes' shifts and turns."""
    by_nodes, arm, back = np.zeros((len(nodes), 6), np.float32), np.empty(3, np.float32), np.empty(3, np.float32)
    for i in range(len(pulls)):
        back[:] = 0
        for k in range(BONES):
            node, weight = bones[i, k], weights[i, k]
            for row in range(3):
                arm[row] = 0
                for column in range(3):
                    arm[row] += turns[node, row, column] * (rest[i, column] - nodes[node, column])
                    back[column] += weight * turns[node, row, column] * pulls[i, row]
            for row in range(3):
                second, third = (row + 1) % 3, (row + 2) % 3
                by_nodes[node, row] += weight * pulls[i, row]
                by_nodes[node, 3 + row] += weight * (arm[second] * pulls[i, third] - arm[third] * pulls[i, second])
        for row in range(3):
            pulls[i, row] = back[row]
    return by_nodes


@kernel
def _change_looks(looks: Floats, frame: int, pulls: Floats, weight: Floats, rate: float) -> None:
    """Each moves by the mean gradient of its splat's pixels."""
    before, after = max(frame - 1, 0), min(frame + 1, len(looks) - 1)
    for i in range(len(pulls)):
        for k in range(4):
            size = rate * (_LOGIT_GAIN if k == 0 else _COLOUR_GAIN)
            pull = pulls[i, LOGIT + k] / (weight[i] + 0.1) * (4 if k == 0 else 1 / CONSTANT_HARMONIC)
            gap = (looks[before, i, k] + looks[after, i, k]) / 2 - looks[frame, i, k]
            looks[frame, i, k] += min(max(gap, -_LOOK_VARIATION * size), _LOOK_VARIATION * size) - size * min(
                max(pull, -1), 1
            )
