"""Draws a sheet onto a picture: by its outline, and by optical flow within it."""

import cv2
import numpy as np

from ....contract.arrays import Bytes, Floats, Mask
from ...media.triangles import Raster, rasterise
from ..deformation import Pulls, Stance, trust
from ..neighbours import Neighbours
from ..rotations import turned, unit
from ..target import Stage, Target
from .inflate import PictureShape
from .sheets import outlines, sampled

_FLOW_REACH = 0.05  # flow is trusted once the fit looks no further than this


class PictureTarget(Target):
    searching = (
        Stage(3e-2, 0.3, 1, 0),
        Stage(1e-2, 0.2, 1, 0.1),
        Stage(4e-3, 0.12, 1, 0.3),
        Stage(2e-3, 0.08, 1, 0.5),
        Stage(1.3e-3, 0.06, 1, 1),
    )
    settling = (Stage(1e-3, 0.04, 0.5, 1, 3), Stage(6e-4, 0.03, 0.3, 1, 3), Stage(4e-4, 0.02, 0.2, 1, 3))
    polishing = (
        Stage(3e-4, 0.02, 0, 1, 2, 0.3),
        Stage(1.5e-4, 0.02, 0, 1, 3, 0.3, covering=1),
        Stage(4e-5, 0.02, 0, 1, 3, 0.3, covering=1.5),
        Stage(2e-5, 0.015, 0, 1, 3, 0.3, covering=1.5),
    )

    def __init__(self, source: PictureShape, target: PictureShape) -> None:
        self._source, self._crop, self._size = source, target.cutout.working, target.proxy.size
        pixels, normals = outlines(self._crop.alpha, 1.5)
        self._edge, self._outward = self._crop.window.to_world(pixels), np.c_[normals * [1, -1], np.zeros(len(pixels))]
        inside, outside = (
            cv2.distanceTransform(m.astype(np.uint8), cv2.DIST_L2, 5) for m in (self._crop.mask, ~self._crop.mask)
        )
        self._depth = (inside - outside) * self._crop.window.step
        self._plain = Neighbours(self._edge)
        self._flow: tuple[Stage, Pulls] | None = None

    def pulls(self, stance: Stance, stage: Stage) -> list[Pulls]:
        pulls = self._outline(stance.points, stance.rotations, stage)
        if stage.reach <= _FLOW_REACH:
            if self._flow is None or self._flow[0] != stage:
                self._flow = stage, self._by_flow(stance.points)
            pulls.append(self._flow[1])
        if stage.covering:
            pulls.append(self._over_gaps(stance.points, stage))
        return pulls

    def leaps(self, stance: Stance, stage: Stage) -> Pulls:
        return self._by_flow(stance.points)

    def misfit(self, stance: Stance) -> float:
        covered = self._drawn(stance.points).covered
        return 1 - float((covered & self._crop.mask).sum() / (covered | self._crop.mask).sum())

    def _outline(self, points: Floats, rotations: Floats, stage: Stage) -> list[Pulls]:
        """The picture's outline must be reached. The sheet's own may end up inside it, hidden or hiding."""
        rim, reach = np.flatnonzero(self._source.rim), stage.reach * self._size
        normals = unit(turned(rotations[rim], self._source.outward[rim]))
        own, other = np.c_[points[rim], normals * reach], np.c_[self._edge, self._outward * reach]
        depths = sampled(self._depth, self._crop.window.to_pixels(points))
        strength = stage.surface * 0.5

        gaps, index = Neighbours(own).of(other)
        reached = Pulls(rim[index], self._edge, strength / len(other) * trust(gaps[:, None], reach), self._outward, 0.1)
        gaps, index = Neighbours(other).of(own)
        weights = strength / len(own) * trust(gaps[:, None], reach) * trust(depths[rim, None].clip(0), reach / 3)
        reaching = Pulls(rim, self._edge[index], weights, self._outward[index], 0.02)
        strays = np.flatnonzero(depths < -2 * self._crop.window.step)
        gaps, index = self._plain.of(points[strays])
        weights = strength * 2 * self._source.proxy.shares[strays] * trust(gaps[:, None], reach)
        return [reached, reaching, Pulls(strays, self._edge[index], weights)]

    def _over_gaps(self, points: Floats, stage: Stage) -> Pulls:
        """What is left bare draws the nearest of the rim over itself, so gaps close that the picture lacks."""
        bare = np.argwhere(self._crop.mask & ~self._drawn(points).covered)[::2]
        goals, rim = self._crop.window.to_world(bare[:, ::-1] + 0.5), np.flatnonzero(self._source.rim)
        gaps, index = Neighbours(points[rim]).of(goals)
        weights = stage.covering * 2 / self._crop.mask.sum() * trust(gaps[:, None], 2 * stage.reach * self._size)
        return Pulls(rim[index], 2 * goals - points[rim[index]], weights)  # its middle lies halfway across it

    def _drawn(self, points: Floats) -> Raster:
        screen = np.c_[self._crop.window.to_pixels(points), -self._source.middles - self._source.heights]
        return rasterise(screen, self._source.faces, *self._crop.mask.shape[::-1])

    def _by_flow(self, points: Floats) -> Pulls:
        source, window, raster = self._source, self._crop.window, self._drawn(points)
        start = source.cutout.working
        places = raster.blend(source.faces, start.window.to_pixels(source.proxy.points) - 0.5)
        warped = cv2.remap(start.colours, places[..., 0], places[..., 1], cv2.INTER_LINEAR)
        own, other = _grey(warped, raster.covered), _grey(self._crop.colours, self._crop.mask)
        flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
        forward, backward = flow.calc(own, other, None), flow.calc(other, own, None)  # type: ignore[call-overload]
        pixels = window.to_pixels(points)
        shift = sampled(forward, pixels)
        on_top = np.linalg.norm(sampled(places, pixels) + 0.5 - start.window.to_pixels(source.proxy.points), axis=1) < 4
        difference = np.abs(sampled(warped, pixels) - sampled(self._crop.colours, pixels + shift)).mean(
            1, keepdims=True
        )
        weights = (
            trust(shift + sampled(backward, pixels + shift), 1.0) * trust(difference, 0.08) * on_top * source.shown
        )
        return Pulls(np.arange(len(points)), window.to_world(pixels + shift), weights * source.proxy.shares)


def _grey(colours: Floats, mask: Mask) -> Bytes:
    return np.where(mask, 60 + 195 * cv2.cvtColor(colours, cv2.COLOR_RGB2GRAY), 0).astype(np.uint8)
