"""TwoSquared: shapes, features, matches, a fit to each key, the motion between them, and shape keys."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...contract.arrays import Bytes
from ...contract.errors import InputError
from ...contract.morph_request import MorphRequest
from ...contract.results import MORPH
from ...presets.morph_qualities import morph_qualities
from ..export.glb import Clip, FrontCamera, Pose, write_clip
from ..job import Job
from ..media.pictures import read_picture
from .bake import SAMPLES, fewest_samples
from .deformation import Skeleton
from .features import describe
from .fit import Fitter
from .inbetweens import Inbetweens
from .matching import Matcher, Samples
from .pictures.cutout import HEIGHT, Cutout
from .pictures.inflate import inflate
from .pictures.layers import whole
from .pictures.matte import find_matte
from .pictures.target import PictureTarget
from .preview import preview_frames


@dataclass(frozen=True)
class Morph:
    clip: Clip

    def write(self, folder: Path) -> None:
        write_clip(folder / MORPH, self.clip)

    def preview(self) -> Iterator[Bytes]:
        return preview_frames(self.clip)


def make_morph(request: MorphRequest, job: Job) -> Morph:
    if len(request.inputs) != 2:
        raise InputError("A morph takes two pictures.")
    quality = morph_qualities()[request.quality]
    job.expect({"Shapes": 2, "Features": 2, "Fitting": 2, "Baking": 1})
    with job.stage("Shapes"):
        pictures = [read_picture(Path(path), 2048) for path in request.inputs]
        names = [Path(path).name for path in request.inputs]
        cutouts = [Cutout(each, find_matte(each, name, None, job)) for each, name in zip(pictures, names, strict=True)]
        shapes = [
            inflate(name, each, whole(each.working), None, quality) for each, name in zip(cutouts, names, strict=True)
        ]
    with job.stage("Features"):
        features = [describe(shape, job) for shape in shapes]
    first, second = shapes
    with job.stage("Fitting"):
        matcher = Matcher(*(Samples.of(shape, quality.match_points) for shape in shapes), *features)
        fitter = Fitter(Skeleton(first.proxy, quality.nodes // 2), matcher, PictureTarget(first, second), 1.0, job)
        fit = fitter.fit([matcher.by_features()])
    with job.stage("Baking"):
        rest = first.proxy.points, np.tile(np.eye(3), (len(fit.points), 1, 1))
        passage = Inbetweens(first.proxy, rest, (fit.points, fit.rotations))
        track = np.array([passage(time) for time in np.linspace(0, 1, SAMPLES + 1)])
        kept, _ = fewest_samples(track, quality.bake_tolerance * float(np.linalg.norm(np.ptp(rest[0], axis=0))))
        poses = tuple(Pose(f"Morph {sample / SAMPLES:.2f}", *first.posed(track[sample], 1.0)) for sample in kept)
    camera = FrontCamera((0, HEIGHT / 2, 2 * HEIGHT), HEIGHT * pictures[0].width / pictures[0].height, HEIGHT)
    return Morph(Clip(first.mesh, poses, np.array(kept) / SAMPLES, tuple(range(len(kept))), (0.0, 1.0), camera=camera))
