"""The fit's last steps, in which every proxy point is free: as rigid as possible, point by point."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from ...contract.arrays import Floats
from .deformation import Pulls, Stance, gathered, trust
from .graph import Graph, factorised
from .rotations import local_rotations, turned

_STRETCH_LIMIT = 0.7  # the logarithm of the stretch at which an edge is twice as stiff
_DAMPING = 1e-3
_ROUNDS = 8


def relaxed(proxy: Graph, stance: Stance, pulls: list[Pulls], stiffness: float, yielding: float) -> Stance:
    metric, force = gathered(pulls, stance.points)
    spans, usual = proxy.spans(stance.points), np.median(proxy.lengths)
    strains = stance.scale * turned(stance.rotations[proxy.edges].mean(1), proxy.spans(proxy.points)) - spans
    stretch = np.linalg.norm(spans, axis=1) / (stance.scale * proxy.lengths)
    firmness = (1 + (np.log(stretch.clip(0.1, 10)) / _STRETCH_LIMIT) ** 4) * usual / proxy.lengths.clip(0.3 * usual)
    firmness *= np.sqrt(trust(strains, yielding * usual * stance.scale))
    holds = stiffness * np.where(proxy.loose, 1e-3, firmness)
    load = force + proxy.incidence.T @ ((holds * ~proxy.loose)[:, None] * strains)
    springs = proxy.laplacian(holds) + sparse.identity(len(force)) * (_DAMPING / len(force))
    # Were the pulls alike in all directions, one small factorisation would serve the three axes: that is the guess.
    solver = factorised(springs + sparse.diags(np.einsum("nii->n", metric) / 2))

    def response(change: Floats) -> Floats:
        return (springs @ change.reshape(-1, 3) + turned(metric, change.reshape(-1, 3))).ravel()

    def guess(forces: Floats) -> Floats:
        return solver.solve(forces.reshape(-1, 3)).ravel()

    operator: Any = LinearOperator  # its annotations are those of a base class
    system, preconditioner = (operator((load.size,) * 2, each, dtype=float) for each in (response, guess))
    points = stance.points + cg(system, load.ravel(), M=preconditioner, maxiter=_ROUNDS)[0].reshape(-1, 3)
    return Stance(points, local_rotations(proxy, points, stance.rotations), stance.scale)
