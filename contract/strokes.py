"""What the artist's strokes do to a matte. The add-on shows it at once, and the backend does the same."""

from collections.abc import Iterable

import numpy as np

from .arrays import Bytes, Floats, Ints, Mask
from .morph_request import Stroke

_LEVELS = 16  # of each channel, in a histogram of colours
_ISLAND = 0.3  # of its side: a piece or a hole that is smaller goes whole
_LIKELIER = 2.5  # a click spreads over the colours that are this much commoner under it than elsewhere


def corrected(picture: Bytes, strokes: Iterable[Stroke], start: Floats | None = None) -> Floats:
    """The matte, from `start` or the picture's alpha. A click takes a patch of like colours; a drag only paints."""
    alpha = picture[..., 3] / np.float32(255) if start is None else start.copy()
    for stroke in strokes:
        cover = _brushed(stroke, *alpha.shape)
        if len(stroke.points) == 1:
            cover = _patch(picture[..., :3], (alpha > 0.5) != stroke.subject, cover)
            cover = cover if stroke.subject else (3 * cover).clip(0, 1)  # with its soft edge
        alpha += cover * (stroke.subject - alpha)
    return alpha


def _brushed(stroke: Stroke, height: int, width: int) -> Floats:
    cover, radius = np.zeros((height, width), np.float32), stroke.radius * max(height, width)
    points = np.array(stroke.points) * (width, height)
    for start, end in zip(points, [*points[1:], points[-1]], strict=True):
        low = (np.minimum(start, end) - radius - 1).clip(0).astype(int)
        high = (np.maximum(start, end) + radius + 2).clip(0, (width, height)).astype(int)
        x, y = np.arange(low[0], high[0]) + 0.5 - start[0], np.arange(low[1], high[1])[:, None] + 0.5 - start[1]
        across, down = end - start
        along = ((x * across + y * down) / (across**2 + down**2 + 1e-9)).clip(0, 1)
        window = cover[low[1] : high[1], low[0] : high[0]]
        np.maximum(window, (radius + 0.5 - np.hypot(x - along * across, y - along * down)).clip(0, 1), out=window)
    return cover


def _patch(colours: Bytes, wrong: Mask, brush: Floats) -> Floats:
    """Within the side of the matte that was clicked."""
    seeds = wrong & (brush > 0.5)
    if not seeds.any():
        return brush
    if (island := _connected(wrong, seeds)).sum() < _ISLAND * wrong.sum():
        return np.maximum(island, _softened(island.astype(np.float32), 1))
    bins = (colours // (256 // _LEVELS)).astype(np.int32) @ np.array([_LEVELS**2, _LEVELS, 1], np.int32)
    alike = _commonness(bins[seeds]) > _LIKELIER * _commonness(bins[wrong])
    region = _connected(wrong & (_softened(alike[bins].astype(np.float32), 2) > 0.5), seeds)
    return np.maximum(brush * wrong, _softened(region.astype(np.float32), 1))


def _commonness(bins: Ints) -> Floats:
    counts = np.bincount(bins, minlength=_LEVELS**3).reshape(_LEVELS, _LEVELS, _LEVELS) / max(len(bins), 1)
    return _softened(counts, 1).ravel()


def _softened(values: Floats, reach: int) -> Floats:
    """A box blur along every axis."""
    for _ in range(values.ndim):
        padded = np.concatenate([values[:1]] * reach + [values] + [values[-1:]] * reach)
        values = np.moveaxis(np.mean([padded[at : at + len(values)] for at in range(2 * reach + 1)], 0), 0, -1)
    return values


def _connected(allowed: Mask, seeds: Mask) -> Mask:
    """Spreads along whole runs of rows and of columns in turn."""
    rows, columns = _runs(allowed)[allowed], _runs(allowed.T).T[allowed]
    reached, count = seeds[allowed], 0
    while count != (count := reached.sum()):
        for runs in (rows, columns):
            touched = np.zeros(allowed.size + 1, bool)
            touched[runs[reached]] = True
            reached = touched[runs]
    region = np.zeros_like(allowed)
    region[allowed] = reached
    return region


def _runs(mask: Mask) -> Ints:
    return np.cumsum(np.diff(mask, axis=1, prepend=False) & mask).reshape(mask.shape)
