"""The paper's perceptual term, with DINOv2's early features in place of LPIPS. It sees one random crop at a time."""

from pathlib import Path

import cv2
import numpy as np
import torch
from torch.nn import functional

from ...contract.arrays import Floats
from ..models.networks import MEAN, PATCH, SPREAD, fastest_precision, load
from .views import View

SHARE = 0.3
_EVERY, _PATCHES, _BLOCKS = 4, 16, 3  # steps from one look to the next; a crop's side; how deep the features lie


class PerceptualLoss:
    """An `ExtraLoss` for planes in the host's memory."""

    def __init__(self, weights: Path, seed: int) -> None:
        self._model, self._random = load("Dinov2Model", weights, fastest_precision()), np.random.default_rng(seed)

    def __call__(self, step: int, view: View, planes: Floats, by_planes: Floats) -> None:
        height, width = view.colours.shape[:2]
        side = PATCH * min(_PATCHES, height // PATCH, width // PATCH)
        if step % _EVERY or not side:
            return
        top, left = self._random.integers(0, (height - side + 1, width - side + 1))
        crop = slice(top, top + side), slice(left, left + side)
        confidence = np.ones((1, 1), np.float32) if view.confidence is None else view.confidence
        counts = cv2.resize(
            cv2.resize(confidence, (width, height))[crop], (side // PATCH,) * 2, interpolation=cv2.INTER_AREA
        )
        drawn = torch.tensor(planes[:3, *crop], requires_grad=True)
        with torch.no_grad():
            wanted = self._features(torch.tensor(view.colours[crop]).permute(2, 0, 1) / 255)
        distances = (self._features(drawn) - wanted).square().sum(2).mean(0)
        # Like the other terms, a sum over pixels and channels.
        loss = SHARE * 3 * PATCH**2 * distances @ torch.tensor(counts).ravel()
        by_planes[:3, *crop] += torch.autograd.grad(loss, drawn)[0].numpy()

    def _features(self, colours: torch.Tensor) -> torch.Tensor:
        """(blocks, patches, channels), of unit length."""
        scaled = (colours - torch.tensor(MEAN)[:, None, None]) / torch.tensor(SPREAD)[:, None, None]
        states = [self._model.embeddings(scaled[None].to(self._model.dtype))]
        for block in self._model.encoder.layer[:_BLOCKS]:
            states.append(block(states[-1]))
        return functional.normalize(torch.cat(states[1:])[:, 1:].float(), dim=2)
