"""Turns view-dependent colour along with its splats."""

import numpy as np

from .arrays import Floats


def basis(rays: Floats) -> Floats:
    """The real spherical harmonics of degrees 1 to 3 in 3DGS order and signs: unit rays (n, 3) to (n, 15)."""
    x, y, z = rays.T
    around, tall = (x + 1j * y), 5 * z * z - 1

    def norm(numerator: float, denominator: float) -> float:
        return (numerator / (denominator * np.pi)) ** 0.5

    degrees = [
        [norm(3, 4) * z, -norm(3, 4) * around],
        [norm(5, 16) * (3 * z * z - 1), -norm(15, 4) * z * around, norm(15, 16) * around**2],
        [
            norm(7, 16) * z * (tall - 2),
            -norm(21, 32) * tall * around,
            norm(105, 16) * z * around**2,
            -norm(35, 32) * around**3,
        ],
    ]
    bands = [[*(each.imag for each in orders[:0:-1]), *(each.real for each in orders)] for orders in degrees]
    return np.stack([values for band in bands for values in band], 1)


def turned_harmonics(harmonics: Floats, turn: Floats) -> Floats:
    """(n, k, 3) coefficients for splats that were turned by the (3, 3) matrix."""
    rays = np.random.default_rng(0).normal(size=(64, 3))
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    count = harmonics.shape[1]
    mixing = np.linalg.lstsq(basis(rays @ turn.T), basis(rays), rcond=None)[0][:count, :count]
    return mixing.astype(np.float32) @ harmonics
