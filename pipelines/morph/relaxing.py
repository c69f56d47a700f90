"""The fit's last steps, in which every proxy point is free: as rigid as possible, point by point."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from .deformation import Pulls, Stance, gathered
from .graph import Graph
from .rotations import local_rotations, turned

_MEMORY = 0.5  # how far an edge returns toward its rest length in a step; the rest of its strain stays
_STRETCH_LIMIT = 0.4  # the logarithm of the stretch at which an edge is twice as stiff


def relaxed(proxy: Graph, stance: Stance, pulls: list[Pulls], stiffness: float) -> Stance:
    metric, force = gathered(pulls, stance.points)
    spans = proxy.spans(stance.points)
    rest = stance.scale * turned(stance.rotations[proxy.edges].mean(1), proxy.spans(proxy.points))
    usual = np.median(proxy.lengths)
    stretch = np.linalg.norm(spans, axis=1) / (stance.scale * proxy.lengths)
    firmness = (1 + (np.log(stretch.clip(0.2, 5)) / _STRETCH_LIMIT) ** 4) * usual / proxy.lengths.clip(0.3 * usual)
    holds = stiffness * np.where(proxy.loose, 1e-3, firmness)
    load = force + proxy.incidence.T @ ((_MEMORY * holds * ~proxy.loose)[:, None] * (rest - spans))
    # One factorisation serves all three axes; the rounds bring back what the springs' directions say.
    bounds = np.abs(metric).sum(2).max(1) + 1e-4 / len(metric)
    solver = splu(
        (proxy.laplacian(holds) + sparse.diags(bounds)).tocsc(), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}
    )
    change = np.zeros_like(force)
    for _ in range(4):
        change = solver.solve(load + bounds[:, None] * change - turned(metric, change))
    points = stance.points + change
    return Stance(points, local_rotations(proxy, points, stance.rotations), stance.scale)
