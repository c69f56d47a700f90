"""The video from each picture to the next, by a first-and-last-frame model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from ...contract.arrays import Bytes
from ...presets.directors import DirectorQuality
from ...presets.models import models
from ..job import Job
from ..media.pictures import Picture
from ..models import diffusion, hub
from ..models.plans import Plan, needs_of, plan_for, this_machine
from .framing import Framing

INSTEAD = "Without the director engine, a few photos still give a scene."
_TRANSFORMER = "WanVACETransformer3DModel"
_GRID = 16  # pixels a token, along each side
_UNWANTED = "cut, fade, dissolve, moving objects, blur, distortion, subtitles, watermark"


def bridge(pictures: Sequence[Picture], prompts: Sequence[str], seed: int, quality: DirectorQuality, job: Job) -> Bytes:
    """One video through pictures of one shape, with a prompt for each gap. Each gap is cached on its own."""
    scale = (quality.bridge_pixels / (pictures[0].width * pictures[0].height)) ** 0.5
    width, height = (_GRID * max(round(scale * side / _GRID), 1) for side in (pictures[0].width, pictures[0].height))
    framing, bridger = Framing.of(pictures[0], width, height), _Bridger(job.weights("bridge"), prompts, quality, job)
    ends, videos = [framing.framed(each) for each in pictures], []
    with diffusion.borrowing_the_card(), job.stage("Filming"):
        try:
            for gap, prompt in enumerate(prompts):
                inputs = ends[gap : gap + 2], prompt, seed, quality, hub.revision_of("bridge")
                made = job.cached("bridge", inputs, lambda gap=gap: {"frames": bridger.film(ends, gap, seed)})
                videos += [ends[gap][None], made["frames"][1:-1]]
        finally:
            bridger.close()
    return framing.cut(np.concatenate([*videos, ends[-1][None]])).copy()


class _Bridger:
    def __init__(self, folder: Path, prompts: Sequence[str], quality: DirectorQuality, job: Job) -> None:
        self._folder, self._prompts, self._quality, self._job = folder, prompts, quality, job
        self._pipeline: Any = None
        self._texts: list[torch.Tensor] = []

    def film(self, ends: Sequence[Bytes], gap: int, seed: int) -> Bytes:
        self._pipeline = self._pipeline or self._loaded()
        (height, width), count, steps = ends[0].shape[:2], self._quality.bridge_frames, self._quality.bridge_steps
        grey, kept, free = (Image.new("RGB", (width, height), (level,) * 3) for level in (128, 0, 255))

        def stepped(_: Any, step: int, *__: Any) -> dict[str, Any]:
            self._job.advance((gap + (step + 1) / steps) / len(self._prompts))
            return {}

        frames = self._pipeline(
            video=[Image.fromarray(ends[gap]), *[grey] * (count - 2), Image.fromarray(ends[gap + 1])],
            mask=[kept, *[free] * (count - 2), kept],
            prompt_embeds=self._texts[gap],
            negative_prompt_embeds=self._texts[-1],
            width=width,
            height=height,
            num_frames=count,
            num_inference_steps=steps,
            generator=torch.Generator().manual_seed(seed),
            callback_on_step_end=stepped,
        ).frames[0]
        return (255 * frames).round().astype(np.uint8)

    def close(self) -> None:
        self._pipeline, self._texts = None, []

    def _loaded(self) -> Any:
        skeleton = diffusion.skeleton(_TRANSFORMER, self._folder / "transformer")
        tokens = (self._quality.bridge_frames // 4 + 1) * self._quality.bridge_pixels // _GRID**2
        hints = 1 + len(skeleton.config.vace_layers) // 8  # each control layer's output is held throughout
        needs = needs_of(
            skeleton, hints * tokens, skeleton.config.num_attention_heads * skeleton.config.attention_head_dim
        )
        plan = plan_for(models()["bridge"].title, needs, this_machine(), self._quality.exact, INSTEAD)
        self._job.figures["memory_plan"] = str(plan)
        with diffusion.borrowing_the_card():
            self._texts = self._read([*self._prompts, _UNWANTED], plan)
        return diffusion.pipeline(
            "WanVACEPipeline",
            transformer=diffusion.placed(
                diffusion.part(_TRANSFORMER, self._folder / "transformer", plan.precision), plan
            ),
            vae=diffusion.placed_decoder("AutoencoderKLWan", self._folder, plan, torch.float32),
            scheduler=diffusion.scheduler("UniPCMultistepScheduler", self._folder, flow_shift=3.0),  # that of 480p
        )

    def _read(self, prompts: Sequence[str], plan: Plan) -> list[torch.Tensor]:
        parts = diffusion.text_parts("T5Tokenizer", "UMT5EncoderModel", self._folder, plan)
        reader = diffusion.pipeline("WanVACEPipeline", **parts)
        settings = {
            "do_classifier_free_guidance": False,
            "max_sequence_length": 512,
            "device": torch.device(plan.device),
        }
        return [reader.encode_prompt(each, **settings)[0] for each in prompts]
