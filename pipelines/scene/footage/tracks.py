"""Points followed from frame to frame by optical flow, and around loops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from ....contract.arrays import Bytes, Floats, Ints, Mask
from ...media.pictures import fitted_size, resized
from ...threads import THREADS, side_by_side
from .flow import flow_between, pixel_grid, sampled

TRACKING_SIZE = 480  # pixels along the long side; lengths below are in these
_CELL = 14  # one track is kept alive in each cell of a grid
_LONGEST = 10  # frames; chained flow drifts
_ROUND_TRIP = 0.7
_LEAST_TEXTURE = 2e-5  # as cv2.cornerMinEigenVal measures it; below this the flow is only its neighbours'
_LOOP_LIKENESS, _LOOP_SURVIVAL, _MOST_LOOPS = 0.6, 0.4, 4
_PAST_THE_SEAM = 5  # frames


@dataclass(frozen=True, eq=False)
class Tracks:
    """Sightings, track after track. A track's first sighting is its anchor."""

    track: Ints
    frame: Ints
    place: Floats  # (n, 2), from the picture's centre, in units of its long side
    closing: Mask  # reached across a loop

    def __len__(self) -> int:
        return len(self.track)

    def __getitem__(self, chosen: Mask | Ints) -> "Tracks":
        return Tracks(self.track[chosen], self.frame[chosen], self.place[chosen], self.closing[chosen])

    @property
    def starts(self) -> Ints:
        """(tracks + 1,), where each track's sightings start."""
        return np.flatnonzero(np.diff(self.track, prepend=-1, append=-1))

    @property
    def anchors(self) -> Ints:
        """For each sighting, the index of its track's first."""
        starts = self.starts
        return np.repeat(starts[:-1], np.diff(starts))

    def repeated(self) -> "Tracks":
        """Without the tracks that are seen only once."""
        return self[np.bincount(self.track)[self.track] > 1]

    def between(self, first: int, last: int) -> "Tracks":
        """The sightings from frame `first` to `last`, with frames counted from `first`."""
        part = self[(self.frame >= first) & (self.frame <= last)].repeated()
        return replace(part, frame=part.frame - first)


class _Alive(NamedTuple):
    track: Ints
    place: Floats  # (n, 2), column and row
    age: Ints


def follow(pictures: Sequence[Bytes], advance: Callable[[float], None]) -> Tracks:
    """Tracks through pictures of one size, in the order that they were taken."""
    height, width = pictures[0].shape[:2]
    scale = TRACKING_SIZE / max(width, height)
    size = round(width * scale), round(height * scale)
    greys = [resized(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), *size) for picture in pictures]

    def prepare(frame: int) -> tuple[Floats, tuple[Floats, Floats] | None]:
        return _corners(greys[frame]), _both_ways(greys[frame - 1], greys[frame]) if frame else None

    alive, count = _Alive(np.empty(0, int), np.empty((0, 2), np.float32), np.empty(0, int)), 0
    seen: list[_Alive] = []
    for first in range(0, len(greys), 4 * THREADS):
        advance(first / len(greys))
        for corners, flows in side_by_side(prepare, range(first, min(first + 4 * THREADS, len(greys)))):
            arrived = _carried(alive, *flows) if flows else alive
            # Ages start staggered, so that tracks do not all end at one frame.
            young = _Alive(*(each[arrived.age < _LONGEST] for each in arrived))
            fresh = corners[~np.isin(_cells(corners), _cells(young.place))]
            numbers = count + np.arange(len(fresh))
            born, count = _Alive(numbers, fresh, numbers % 4 - 2), count + len(fresh)
            alive = _Alive(*map(np.concatenate, zip(young, born, strict=True)))
            seen.append(_Alive(*map(np.concatenate, zip(arrived, born, strict=True))))
    groups = [(frame, each, False) for frame, each in enumerate(seen)] + _loops(greys, seen)
    track, place = (np.concatenate([getattr(each, name) for _, each, _ in groups]) for name in ("track", "place"))
    frame, closing = np.repeat([(at, closes) for at, _, closes in groups], [len(each[1].track) for each in groups], 0).T
    centred = ((place + 0.5) / size - 0.5) * (width, height) / max(width, height)
    return Tracks(track, frame, centred, closing > 0)[np.argsort(track, kind="stable")].repeated()


def _both_ways(first: Bytes, second: Bytes) -> tuple[Floats, Floats]:
    return flow_between(first, second, 1), flow_between(second, first, 1)


def _corners(grey: Bytes) -> Floats:
    """The best textured pixel of each cell that has any texture."""
    rows, columns = grey.shape[0] // _CELL, grey.shape[1] // _CELL

    def by_cell(values: Floats) -> Floats:
        cells = values[: rows * _CELL, : columns * _CELL].reshape(rows, _CELL, columns, _CELL, -1)
        return cells[:, 2:-2:2, :, 2:-2:2].swapaxes(1, 2).reshape(rows * columns, -1, cells.shape[-1])

    texture = by_cell(cv2.cornerMinEigenVal(grey, 7))[..., 0]
    best = by_cell(pixel_grid(*grey.shape))[np.arange(len(texture)), texture.argmax(1)]
    return best[texture.max(1) > _LEAST_TEXTURE]


def _cells(places: Floats) -> Ints:
    return (places // _CELL).astype(int) @ (1, TRACKING_SIZE)


def _carried(alive: _Alive, forward: Floats, backward: Floats) -> _Alive:
    """Those that stay in the picture, and that the flow brings back to where they were."""
    step = sampled(forward, alive.place)
    place = alive.place + step
    missed = np.linalg.norm(step + sampled(backward, place), axis=1)
    inside = ((place > 2) & (place < np.subtract(forward.shape[1::-1], 3))).all(1)
    kept = inside & (missed < _ROUND_TRIP + 0.01 * np.linalg.norm(step, axis=1))
    return _Alive(alive.track[kept], place[kept], alive.age[kept] + 1)


def _loops(greys: Sequence[Bytes], seen: list[_Alive]) -> list[tuple[int, _Alive, bool]]:
    """Further sightings, between frames that are far apart in time and look alike."""
    size = fitted_size(greys[0].shape[1], greys[0].shape[0], 24)
    looks = np.array([resized(grey, *size) for grey in greys], np.float32)
    looks = (looks - 0.5 * looks.mean(0) - 0.5 * looks.mean((1, 2), keepdims=True)).reshape(len(greys), -1)
    looks /= np.linalg.norm(looks, axis=1, keepdims=True) + 1e-9
    likeness = looks @ looks.T
    # A loop leaves a view and comes back; a slow camera never leaves it.
    returned = likeness > np.minimum.accumulate(np.where(np.tri(len(greys)), 1, likeness), 1) + 0.2
    likeness = np.triu(likeness * returned, _LONGEST + 4)
    groups = []
    for _ in range(_MOST_LOOPS):
        early, late = (int(each) for each in np.unravel_index(likeness.argmax(), likeness.shape))
        if likeness[early, late] < _LOOP_LIKENESS:
            break
        likeness[max(early - 6, 0) : early + 7, max(late - 6, 0) : late + 7] = 0
        forward, backward = _both_ways(greys[early], greys[late])
        there, back = _carried(seen[early], forward, backward), _carried(seen[late], backward, forward)
        if len(there.track) + len(back.track) > _LOOP_SURVIVAL * (len(seen[early].track) + len(seen[late].track)):
            groups += [(late, there, True), (early, back, True)]
            # Two like views tie down the pose but not the scale, which takes parallax from both sides of the seam.
            for frame in range(early + 1, early + 1 + _PAST_THE_SEAM):
                back = _carried(back, *_both_ways(greys[frame - 1], greys[frame]))
                groups.append((frame, back, True))
    return groups
