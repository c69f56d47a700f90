"""Depth guessed from each picture alone, brought to the scale of what was measured."""

from collections.abc import Sequence

import cv2
import numpy as np

from ....contract.arrays import Bytes, Floats
from ...job import Job
from ...models.depth import estimate_depth

_LAYER = 0.3  # in log nearness
_STIFFNESS = 0.03  # the share of measured pixels at which the prior gives way by half


def guess_depths(pictures: Sequence[Bytes], tokens: int, job: Job, start: float, end: float) -> list[Floats]:
    """Nearness of unknown scale. The built-in model is several times faster than the other, and serves as well here."""
    return [
        estimate_depth(pixels / np.float32(255), job, builtin=True, tokens=(tokens,)).nearness
        for pixels in job.steps(pictures, start, end)
    ]


def calibrations(pairs: Sequence[tuple[Floats, Floats]]) -> list[tuple[float, float]]:
    """A gain and an offset for each view's pair of guessed and measured nearness.

    The views share the offset, which is where infinity seems to lie: one view alone often has no sure measure of it.
    """
    offsets = [_line(*pair)[1] for pair in pairs if len(pair[0]) > 20]
    offset = max(float(np.median(offsets)), 0) if offsets else 0.0
    gains = np.array([_gain(guessed, measured - offset) if len(guessed) else np.nan for guessed, measured in pairs])
    usual = np.nanmedian(gains) if np.isfinite(gains).any() else 1.0
    return [(float(gain if gain > 0 else abs(usual)), offset) for gain in gains]


def adapted(prior: Floats, measured: Floats, weights: Floats, reach: float) -> Floats:
    """The prior, bent toward the measurements that lie near each pixel in guessed depth, and in the picture.

    `reach` is in long sides.
    """
    height, width = prior.shape
    levels = np.log(prior)[..., None] / _LAYER
    shares = np.maximum(1 - abs(levels - np.arange(np.floor(levels.min()), levels.max() + 1, dtype=np.float32)), 0)

    def around(values: Floats) -> Floats:
        small = cv2.resize(values, (width // 8 + 1, height // 8 + 1), interpolation=cv2.INTER_AREA)
        return cv2.GaussianBlur(small, (0, 0), reach * max(width, height) / 8)

    errors, bend = np.log(measured / prior).clip(-1, 1), np.zeros_like(prior)
    for share in np.moveaxis(shares, 2, 0):
        mean = around(share * weights * errors) / (around(share * (weights + _STIFFNESS)) + 1e-4)
        bend += share * cv2.resize(mean, (width, height))
    return prior * np.exp(bend)


def _gain(guessed: Floats, measured: Floats) -> float:
    near = guessed >= np.median(guessed)
    return float(np.median(measured[near] / np.maximum(guessed[near], 1e-3)))


def _line(guessed: Floats, measured: Floats) -> Floats:
    """Of least absolute error, with the far and the near counting alike however many pixels each has."""
    step = len(guessed) // 2000 + 1
    guessed, measured = guessed[::step].astype(float), measured[::step].astype(float)
    bins = (guessed / (guessed.max() + 1e-9) * 7.99).astype(int)
    shares = weights = 1 / (np.bincount(bins)[bins] + len(bins) / 30)
    terms, line = np.c_[guessed, np.ones(len(guessed))], np.zeros(2)
    for _ in range(10):
        line = np.linalg.lstsq(terms.T * weights @ terms, terms.T * weights @ measured)[0]
        weights = shares / (abs(terms @ line - measured) + 0.01 * measured.mean() + 1e-9)
    return line
