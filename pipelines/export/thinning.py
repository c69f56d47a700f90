"""Thins a scene to a budget: keeps the splats that show most, and trains them to stand in for the rest."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ...contract.arrays import Floats, Ints
from ...contract.cameras import Camera
from ...contract.columns import Columns
from ...contract.export_request import ExportRequest
from ...contract.splats import Splats
from ..job import Job
from ..splats.back_end import CpuBackEnd
from ..splats.choice import trainer_for
from ..splats.render import render
from ..splats.table import LOGIT, rows_of, table_of
from ..splats.training import Schedule
from ..splats.views import View
from .sources import Frames
from .viewpoints import typical_distance, viewpoints, widened

_STEPS = {"draft": 60, "standard": 600, "high": 1500}
# The splats are nearly right already: the trainer's usual rates would shake them loose.
_GENTLY = Schedule(
    0, centre_pixels=0.1, scale_rate=0.015, rotation_rate=0.006, logit_rate=0.05, colour_rate=0.004, harmonic_rate=0.002
)
_FULL_STEPS_UP_TO = 150_000  # splats; more get fewer steps, down to a third
_VIEWS, _SIZE = 40, 1600
_STRAY = 0.05  # of the distance to the subject: how far the added views stand from the given ones
_WIDER = 1.25
_MOVING_SHARE = 0.75  # of the budget, at the most, while still splats want the rest


def thinned(splats: Splats, budget: int, cameras: list[Camera], steps: int, seed: int, job: Job) -> Splats:
    random = np.random.default_rng(seed)
    steps = round(steps * np.clip(_FULL_STEPS_UP_TO / budget, 1 / 3, 1))
    eyes = _eyes(splats, cameras, min(_VIEWS, steps // 4), random)
    views = []
    with job.stage("Weighing the splats"):
        for index, eye in enumerate(job.steps(eyes, 0, 0.4)):
            behind = tuple(random.random(3).tolist())  # so that what is clear stays clear, and what is solid, solid
            colours = (render(splats, eye, behind).colours.clip(0, 1) * 255 + 0.5).astype(np.uint8)
            views.append(View(eye, colours, share=1 + (len(eyes) // 6) * (index == 0), background=behind))
        scores = importance(splats, job.steps(eyes, 0.4, 1), random)
    with job.stage("Thinning"):
        kept = splats[np.sort(np.argsort(-scores, kind="stable")[:budget])]
        return trainer_for("auto", job).train(kept, views, replace(_GENTLY, steps=steps), seed).splats


def importance(splats: Splats, eyes: Iterable[Camera], random: np.random.Generator) -> Floats:
    """How much the pictures would change without each splat, weighed with how much of it they show."""
    back_end, (shown, missed) = CpuBackEnd(), np.zeros((2, len(splats)))
    back_end.start(rows_of(table_of(splats))[: len(splats)], np.ones(len(splats)))
    for eye in eyes:
        drawing = back_end.draw(eye)
        # Under random weights for the pixels, a gradient's square is on average the sum of each pixel's own.
        noise = np.zeros_like(drawing.planes)
        noise[[0, 1, 2, 4]] = random.integers(0, 2, noise[:4].shape, np.int8) * 2 - 1
        gradients = back_end.gradients(drawing, noise)
        weight = gradients.weight.ravel()[: len(splats)]
        shown += weight
        missed += np.where(weight > 0, gradients.table[:, LOGIT].ravel()[: len(splats)], 0) ** 2
    missed /= np.maximum(1 - splats.opacities, 1e-3) ** 2
    sizes = splats.opacities * np.sort(splats.scales, 1)[:, 1:].prod(1)
    return np.sqrt(shown * missed) + 1e-12 * sizes / sizes.max()


def _eyes(splats: Splats, cameras: list[Camera], count: int, random: np.random.Generator) -> list[Camera]:
    """Mostly the scene's own. The others stray and see more, so that nothing is cut to the path's very edge."""
    eyes = viewpoints(splats.centres, cameras, count * 3 // 4, _SIZE)
    stray = _STRAY * typical_distance(splats.centres, eyes[0])
    for eye in random.choice(np.array(eyes), count - len(eyes)):
        pose = eye.world_to_camera.copy()
        pose[:3, 3] += random.normal(0, stray, 3)
        eyes.append(replace(widened(eye, _WIDER), world_to_camera=pose))
    return eyes


def thinned_frames(frames: Frames, request: ExportRequest, job: Job) -> Callable[[int], Columns]:
    """What stands still is thinned once, and what moves loses the same splats in every frame: nothing flickers."""
    first = frames.at(0)
    marks = _marks(first.centres, first.base, first.logits)
    stays = np.ones(len(first), bool)
    for index in range(1, frames.count):
        job.advance(0)
        frame = frames.at(index)
        stays &= np.isin(marks, _marks(frame.centres, frame.base, frame.logits))
    still, moving = first[stays], int((~stays).sum())
    for_moving = min(moving, max(round(_MOVING_SHARE * request.splats), request.splats - len(still)))
    if len(still) > (budget := request.splats - for_moving):
        steps = _STEPS[request.quality]
        still = Columns.of(thinned(still.splats(), budget, frames.cameras, steps, request.seed, job))

    def at(index: int) -> Columns:
        frame = frames.at(index)
        moved = frame[~np.isin(_marks(frame.centres, frame.base, frame.logits), marks[stays])]
        return Columns.joined([_spread(moved, for_moving), still])

    return at if moving else lambda _: still


def _spread(splats: Columns, count: int) -> Columns:
    """Larger splats are likelier to stay, and each grows to cover for those that do not."""
    if len(splats) <= count:
        return splats
    areas = np.exp(np.sort(splats.log_scales, 1)[:, 1:].sum(1, dtype=float))
    lots = np.arange(len(splats)) * (5**0.5 / 2 - 0.5) % 1
    ranks = areas / (lots + 1e-9)
    order = np.argsort(-ranks, kind="stable")
    kept = np.sort(order[:count])
    growth = np.log(np.maximum(ranks[order[count]] / areas[kept], 1)).astype(np.float32) / 2
    return replace(splats[kept], log_scales=splats.log_scales[kept] + growth[:, None])


def _marks(*values: Floats) -> Ints:
    """A number for each row, equal where the rows are."""
    words = np.hstack(values).view(np.uint32).astype(np.uint64)
    return words @ np.random.default_rng(0).integers(1 << 63, size=words.shape[1], dtype=np.uint64)
