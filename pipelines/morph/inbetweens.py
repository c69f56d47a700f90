"""Geometric in-betweens: every edge turns and stretches evenly, and one Poisson solve joins the edges up."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.transform import Rotation

from ...contract.arrays import Floats
from .deformation import Stance, trust
from .graph import Graph, factorised
from .rotations import nearest_rotations, turned

_UNDONE = 0.06  # a link between parts that changes by this much of the shape's size holds nothing together
# What hardly moves, such as a planted foot, holds its body in place. With no such part, the centre moves in a line.
_PLANTED, _ADRIFT = 0.03, 0.003


class Inbetweens:
    def __init__(self, proxy: Graph, start: Stance, end: Stance) -> None:
        self._proxy, self._ends = proxy, (start.points, end.points)
        relative = end.rotations @ start.rotations.transpose(0, 2, 1)
        overall = Rotation.from_matrix(nearest_rotations(np.einsum("n,nij->ij", proxy.shares, relative)))
        self._overall = overall.as_rotvec()
        self._turns = _continuous_turns(proxy, overall.inv() * Rotation.from_matrix(relative, assume_valid=True))
        first, last = proxy.spans(start.points), proxy.spans(end.points)
        self._spans = first[:, None], turned(relative[proxy.edges].transpose(0, 1, 3, 2), last[:, None])

        size = proxy.size * start.scale
        change = np.linalg.norm(self._spans[1] - self._spans[0], axis=2).mean(1) / size
        bend = np.linalg.norm(proxy.spans(self._turns), axis=1)
        self._holds = np.where(proxy.loose, 0.02 / (1 + (change / 0.01) ** 2) * (change < _UNDONE), 1 / (1 + bend**2))
        bodies = proxy.pieces(self._holds)
        turning = 0.15 * (relative - np.eye(3)).reshape(-1, 9)  # a swinging limb may pass through its old place
        weights = proxy.areas * (_ADRIFT + trust(np.c_[(end.points - start.points) / size, turning], _PLANTED) ** 2)
        weights /= np.bincount(bodies, weights)[bodies]
        self._bodies, self._centring = bodies, sparse.csr_matrix((weights, (bodies, np.arange(len(bodies)))))
        grounded = np.zeros(len(bodies))
        grounded[np.unique(bodies, return_index=True)[1]] = 1
        self._solver = factorised(proxy.laplacian(self._holds) + sparse.diags(grounded))

    def rotations(self, time: float) -> Floats:
        """From the start."""
        return (
            Rotation.from_rotvec(time * self._overall).as_matrix()
            @ Rotation.from_rotvec(time * self._turns).as_matrix()
        )

    def __call__(self, time: float) -> Floats:
        spans = turned(
            self.rotations(time)[self._proxy.edges], (1 - time) * self._spans[0] + time * self._spans[1]
        ).mean(1)
        points = self._solver.solve(self._proxy.incidence.T @ (self._holds[:, None] * spans))
        straight = (1 - time) * self._ends[0] + time * self._ends[1]
        return points + (self._centring @ (straight - points))[self._bodies]


def _continuous_turns(proxy: Graph, rotations: Rotation) -> Floats:
    """Rotation vectors that neighbours agree on, so that a tail which curls past half a turn does not snap."""
    quaternions = rotations.as_quat(canonical=True)
    agreement = np.abs((quaternions[proxy.edges[:, 0]] * quaternions[proxy.edges[:, 1]]).sum(1))
    tree = csgraph.minimum_spanning_tree(proxy.matrix((1.001 - agreement) * ~proxy.loose))
    for part in np.unique(proxy.parts[quaternions[:, 3] < 0.5]):
        members = np.flatnonzero(proxy.parts == part)
        order, parents = csgraph.breadth_first_order(tree, members[quaternions[members, 3].argmax()], directed=False)
        for point in order[1:]:
            if quaternions[point] @ quaternions[parents[point]] < 0:
                quaternions[point] *= -1
    quaternions[quaternions[:, 3] < -0.8] *= -1  # near a full turn the axis is noise
    sines = np.linalg.norm(quaternions[:, :3], axis=1, keepdims=True)
    return quaternions[:, :3] * 2 * np.arctan2(sines, quaternions[:, 3:]) / (sines + 1e-12)
