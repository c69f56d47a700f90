"""The moving splats while they are followed: each frame may hide some, and give birth to more."""

from dataclasses import replace

import numpy as np

from ....contract.arrays import Floats
from ....contract.splats import Splats
from ..footage.seeding import round_splats
from .rig import Rig, Skin

OPACITY = 0.9  # at birth
_LEAST_SPARE, _MOST_LOOKS = 1000, 30_000_000  # the last counts splats times frames
_GOLDEN = 0.6180339887  # its multiples spread evenly, and fall into no rows


class Growth:
    def __init__(self, rig: Rig, moving: Splats, reference: int, spare: int) -> None:
        """`moving` are the splats of the reference frame, and `spare` is how many more may be born."""
        self._spare = int(np.clip(spare, _LEAST_SPARE, _MOST_LOOKS // len(rig.shifts)))
        self.rig, self.splats = rig, replace(moving, harmonics=moving.harmonics[:, :0])
        self.skin = rig.skin(moving.centres, reference)
        self._looks = {reference: np.c_[moving.colours, moving.opacities]}

    def looking_as_in(self, frame: int) -> Splats:
        """At rest. Those born since that frame have no opacity."""
        looks = self._padded(frame)
        return replace(self.splats, colours=looks[:, :3], opacities=looks[:, 3])

    def posed(self, frame: int, looks_of: int | None = None) -> Splats:
        return self.rig.posed(self.splats if looks_of is None else self.looking_as_in(looks_of), self.skin, frame)

    def set_looks(self, frame: int, colours: Floats, opacities: Floats) -> None:
        self._looks[frame] = np.asarray(np.c_[colours, opacities], np.float32)

    def add(self, frame: int, points: Floats, widths: Floats, colours: Floats) -> None:
        """Past this frame's share of the budget, fewer and wider splats are born."""
        share = 3 / (len(self.rig.shifts) - len(self._looks) + 3) if len(self.splats) else 0.5
        if (count := int(share * self._spare)) < len(points):
            kept = (np.arange(count) * _GOLDEN % 1 * len(points)).astype(int)
            points, widths, colours = points[kept], widths[kept] * (len(points) / max(count, 1)) ** 0.5, colours[kept]
        self._spare -= len(points)
        new = self.rig.skin(points, frame)
        born = round_splats(self.rig.at_rest(points, new, frame), widths, colours, OPACITY)
        self._looks[frame] = np.r_[self._padded(frame), np.c_[born.colours, born.opacities]]
        self.splats = Splats.joined([self.splats, born])
        self.skin = Skin(np.r_[self.skin.bones, new.bones], np.r_[self.skin.weights, new.weights])

    def looks(self) -> Floats:
        """(frames, splats, 4): colours and opacities."""
        return np.array([self._padded(frame) for frame in range(len(self.rig.shifts))])

    def _padded(self, frame: int) -> Floats:
        unborn = self.splats.colours[len(self._looks[frame]) :]
        return np.r_[self._looks[frame], np.pad(unborn, ((0, 0), (0, 1)))]
