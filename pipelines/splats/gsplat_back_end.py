"""Training with gsplat's rasteriser. The loss and Adam are plain torch, so that it needs none of our kernels."""

import math
import os
import sysconfig
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...contract.arrays import Floats
from ...contract.cameras import Camera
from . import adam, reference
from .density import Survey
from .loss import CONFIDENCE, NEAR_CONFIDENCE
from .on_device import Later, OnDevice, Target, received
from .projection import BLUR, HALF_LOG2_E, NEAR
from .table import CENTRE, HARMONICS, LOG_SCALE, LOGIT, PLAIN_FIELDS, ROTATION

_PARTS = (
    slice(CENTRE, LOG_SCALE),
    slice(LOG_SCALE, ROTATION),
    slice(ROTATION, LOGIT),
    slice(LOGIT, HARMONICS),
    slice(HARMONICS, None),
)


class Drawing(NamedTuple):
    planes: Tensor
    traced: Tensor  # the planes, with their graph
    leaves: list[Tensor]  # a turn and shift of the camera, a blank colour, and the _PARTS
    details: dict[str, Any]  # gsplat's
    eye: Tensor


class Gradients(NamedTuple):
    plain: Tensor  # (n, PLAIN_FIELDS)
    higher: Tensor  # (n, terms - 1, 3)
    pose: Later
    weight: Tensor
    strain: Tensor
    shown: Tensor  # the share of each splat that is visible


def built_for_the_card() -> "GsplatBackEnd":
    """gsplat builds its kernels when they are first imported, with the ninja that pip put beside this Python."""
    if (scripts := sysconfig.get_path("scripts")) not in os.get_exec_path():
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), scripts])
    if import_module("gsplat.cuda._backend")._C is None:
        raise RuntimeError("gsplat needs the CUDA toolkit and a C++ compiler, and found no toolkit")
    return GsplatBackEnd(torch.device("cuda"))


class GsplatBackEnd(OnDevice):
    def __init__(self, device: torch.device) -> None:
        import gsplat  # pyright: ignore[reportMissingImports]

        super().__init__(device)
        self._gsplat = gsplat

    def _hold(self, rows: Tensor, moments: Tensor, log_widest: Tensor) -> None:
        self._table, self._moments, self._widest = rows, moments, log_widest
        self._uses = self._zeros(len(rows), adam.USES)

    def _rows(self) -> Tensor:
        return self._table

    def _moment_rows(self) -> Tensor:
        return self._moments

    def survey(self) -> Survey:
        return Survey(received(self._table[:, :HARMONICS]), received(self._uses))

    def draw(self, camera: Camera) -> Drawing:
        """A blank colour changes no other gradient, and its own is each splat's weight."""
        parts = self._zeros(6), self._zeros(len(self._table), 1), *(self._table[:, each] for each in _PARTS)
        leaves = [each.detach().requires_grad_() for each in parts]
        motion, blank, centres, log_scales, rotations, logits, harmonics = leaves
        pose, eye = self._sent(camera.world_to_camera), self._sent(camera.position)
        change = torch.linalg.cross(motion[None, :3], pose[:3].T).T + motion[3:, None] * pose[3]
        pose = pose + torch.nn.functional.pad(change, (0, 0, 0, 1))
        nearness = 1 / (centres @ pose[2, :3] + pose[2, 3]).clamp(min=NEAR)
        degree, rays = math.isqrt(harmonics.shape[1] // 3) - 1, centres.detach() - eye
        raw = 0.5 + self._gsplat.spherical_harmonics(degree, rays, harmonics.unflatten(1, (-1, 3)))
        colours, lit = raw - raw.detach().clamp(max=0), raw.detach() > 0
        colours.register_hook(lambda pull: torch.where(lit, pull, pull.clamp(max=0)))  # black may only brighten
        lens = self._sent(camera.calibration)
        drawn, alpha, details = self._gsplat.rasterization(
            means=centres,
            quats=rotations,
            scales=log_scales.exp(),
            opacities=logits[:, 0].sigmoid(),
            colors=torch.cat([colours, nearness[:, None], blank], 1),
            viewmats=pose[None],
            Ks=lens[None],
            width=camera.width,
            height=camera.height,
            near_plane=NEAR,
            eps2d=BLUR,
            packed=False,
            absgrad=True,
        )
        traced = torch.cat([drawn[0, ..., :4], 1 - alpha[0], drawn[0, ..., 4:]], 2).permute(2, 0, 1).contiguous()
        return Drawing(traced[:5].detach(), traced, leaves, details, eye)

    def compare(
        self, drawing: Drawing, target: Target, background: Floats, exposure: Floats, nearness_weight: float
    ) -> tuple[Tensor, Later]:
        planes, exposed = drawing.planes.detach().requires_grad_(), self._sent(exposure).requires_grad_()
        _, height, width = planes.shape
        wanted, nearness = target.planes[:, :height, :width] / 255, target.nearness[:height, :width]
        loss = reference.loss(planes, wanted[:3], wanted[CONFIDENCE], self._sent(background), exposed)
        if nearness_weight:
            loss = loss + nearness_weight * reference.nearness_loss(planes, nearness, wanted[NEAR_CONFIDENCE])
        by_planes, by_exposure = torch.autograd.grad(loss, (planes, exposed))
        return by_planes, Later(by_exposure)

    def gradients(self, drawing: Drawing, by_planes: Tensor) -> Gradients:
        """gsplat sums the pulls on a splat's place, not on its opacity; times its size, that is much the same."""
        pulls = torch.cat([by_planes, torch.ones_like(by_planes[:1])])
        by_pose, weight, *by_shape, by_harmonics = torch.autograd.grad(drawing.traced, drawing.leaves, pulls)
        (a, b, c), weight = drawing.details["conics"][0].detach().unbind(1), weight[:, 0]
        narrowness = (a * c - b * b).clamp(min=1e-20).sqrt()
        shown = weight * HALF_LOG2_E * narrowness / (adam.AREA * drawing.details["opacities"][0].detach())
        strain = drawing.details["means2d"].absgrad[0].norm(dim=1) * narrowness.rsqrt()
        plain, higher = torch.cat([*by_shape, by_harmonics[:, :3]], 1), by_harmonics.unflatten(1, (-1, 3))[:, 1:]
        return Gradients(plain, higher, Later(by_pose), weight, strain, shown)

    def descend(self, drawing: Drawing, gradients: Gradients, rates: Floats, fading: float) -> None:
        table, seen, sent_rates = self._table, gradients.weight[:, None] > 0, self._sent(rates)
        pace = torch.where(seen, (gradients.shown[:, None] / adam.WELL_SHOWN).clamp(max=1), 0)
        pull, (mean, square) = torch.where(seen, gradients.plain, 0), self._moments.view(-1, PLAIN_FIELDS, 2).unbind(2)
        mean.lerp_(pull, seen * (1 - adam.MOMENTUM))
        square.lerp_(pull * pull + adam.EPSILON**2, seen * (1 - adam.MEMORY))
        scale = pace * (square + adam.EPSILON**2).rsqrt()
        steps = scale * mean * sent_rates[:PLAIN_FIELDS]
        steps[:, CENTRE:LOG_SCALE] *= (table[:, CENTRE:LOG_SCALE] - drawing.eye).norm(dim=1, keepdim=True)
        table[:, :PLAIN_FIELDS] -= steps
        higher = table[:, PLAIN_FIELDS:].view(gradients.higher.shape)
        higher.addcmul_(gradients.higher, scale[:, None, HARMONICS:], value=-float(rates[-1]))
        log_scales, logits = table[:, LOG_SCALE:ROTATION], table[:, LOGIT:HARMONICS]
        middle = log_scales.sum(1) - log_scales.amax(1) - log_scales.amin(1)
        most = torch.minimum(middle + math.log(adam.LONGEST), self._widest)
        log_scales.clamp_(max=torch.where(seen, most[:, None], math.inf))
        logits.copy_(torch.where(seen, (logits - fading).clamp(max=adam.MOST_LOGIT), logits))
        self._uses[:, adam.TOTAL_STRAIN] += torch.where(seen[:, 0], gradients.strain, 0)
        self._uses[:, adam.GREATEST_WEIGHT].clamp_(min=gradients.weight)
        self._uses[:, adam.SIGHTINGS] += seen[:, 0]

    def leading_rows(self, count: int) -> Floats:
        return received(self._table[:count, :PLAIN_FIELDS])

    def set_leading_rows(self, rows: Floats) -> None:
        self._table[: len(rows), :PLAIN_FIELDS] = self._sent(rows)

    def leading_gradients(self, gradients: Gradients, count: int) -> tuple[Floats, Floats]:
        return received(gradients.plain[:count]), received(gradients.weight[:count])

    def set_leading_gradients(self, gradients: Gradients, rows: Floats, alone: bool) -> None:
        gradients.plain[: len(rows)] = self._sent(rows)
        if alone:
            gradients.weight[len(rows) :] = 0
