"""TwoSquared: shapes, features, matches, a fit to each key, the motion between them, and shape keys."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ...contract.arrays import Bytes
from ...contract.key_views import KeyView, write_key_views
from ...contract.morph_request import MorphRequest
from ...contract.results import KEYS, MORPH
from ...presets.morph_qualities import morph_qualities
from ..export.glb import Clip, write_clip
from ..job import Job
from .alignment import share_a_space
from .bake import bake, check_size
from .colours import with_later_colours
from .features import describe
from .key_views import key_views
from .keys import make_shapes, read_attached
from .legs import Passage, Route
from .measures import report, warn_of_poor_matches
from .motion import finished
from .pins import Pinning
from .preview import preview_frames
from .velocity.training import recipe_for, through_the_net


@dataclass(frozen=True)
class Morph:
    clip: Clip
    keys: list[KeyView]

    def write(self, folder: Path) -> None:
        write_clip(folder / MORPH, self.clip)
        write_key_views(folder / KEYS, self.keys)

    def preview(self) -> Iterator[Bytes]:
        return preview_frames(self.clip)


def make_morph(request: MorphRequest, job: Job) -> Morph:
    quality, by_net = morph_qualities()[request.quality], request.motion == "net"
    job.expect(
        {"Shapes": 2, "Features": 2, "Fitting": 4, "Motion": 4 if by_net else 0.1, "Baking": 0.5, "Measuring": 0.5}
    )
    align = "fit" if (request.align, request.shapes) == ("auto", "hunyuan3d") else request.align  # each fills its box
    with job.stage("Shapes"):
        attached, (shapes, pictures) = read_attached(request.attach, job), make_shapes(request, quality, job)
        check_size([shape.mesh for shape in shapes], request)
        pinning, kept = Pinning.of(request.pins, shapes), share_a_space(shapes, align)
        job.figures["align"] = "keep" if kept else "fit"
    with job.stage("Features"):
        features = [describe(shape, job) for shape in job.steps(shapes)]
    with job.stage("Fitting"):
        route = Route(shapes, features, request, quality, job)
        legs = route.legs(pinning.moved_to(route.unfolded()[0], shapes[0]), kept)
        warn_of_poor_matches(legs, features, job)
    with job.stage("Motion"):
        passages: list[Passage] = [leg.inbetweens for leg in legs]
        if by_net:
            recipe = recipe_for(quality.net_steps, request.stiffness, request.keep_volume)
            passages = through_the_net(legs, features, recipe, request.seed, job)
        passages = finished(legs, passages, request.loop, request.keep_volume)
    with job.stage("Baking"):
        clip = bake(legs, passages, attached, request, request.tolerance / 100 or quality.bake_tolerance, job)
        if request.blend_colours:
            clip = with_later_colours(clip, legs, job)
    with job.stage("Measuring"):
        report(legs, passages, clip, job)
    return Morph(clip, key_views(legs, pictures))
