"""Chooses the keyframes of a motion."""

import numpy as np

from .arrays import Floats


def fewest_samples(track: Floats, tolerance: float) -> tuple[list[int], float]:
    """Of points at even times (times, n, 3), the fewest times between which straight lines will do; and their error."""
    track = track.astype(np.float32)
    best: list[tuple[int, float, list[int]]] = [(0, 0.0, [0])]  # for each end: count, worst error, the times
    for end in range(1, len(track)):
        ways = []
        for start in reversed(range(end)):
            shares = np.linspace(0, 1, end - start + 1, dtype=np.float32)[:, None, None]
            gaps = track[start] + shares * (track[end] - track[start]) - track[start : end + 1]
            error = float(np.sqrt(np.einsum("tnc,tnc->tn", gaps, gaps).max()))
            if error > tolerance and ways:
                break
            ways.append((best[start][0] + 1, max(best[start][1], error), [*best[start][2], end]))
        best.append(min(ways))
    return best[-1][2], best[-1][1]
