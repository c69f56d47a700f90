"""Videos as arrays of frames, and where their pictures change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy import ndimage

from ....contract.arrays import Bytes, Mask
from ....contract.cameras import Camera
from ....contract.errors import InputError
from ...job import Job
from ...media.video import Footage

_NOISES, _CHANGES = 4, (10, 24)  # a change counts from this multiple of the usual one, within these levels of 255
_LEAST_WINDOW = 64  # pixels


@dataclass(frozen=True, eq=False)
class Clips:
    pictures: Sequence[Bytes]  # (frames, height, width, 3) for each camera
    names: Sequence[str]
    numbers: Sequence[int]  # of the frames in their videos
    rate: float  # of these frames, a second


def read_clips(sources: Sequence[Footage], names: Sequence[str], size: int, frames: int, job: Job) -> Clips:
    """At most so many frames, evenly spaced."""
    clocks = [np.array([frame.seconds for frame in each.thumbnails(16)]) for each in job.steps(sources, 0, 0.3)]
    for name, clock in zip(names, clocks, strict=True):
        if len(clock) < 2:
            raise InputError(f"{name} has only one frame.", "Give a video, or turn Animate off.")
    rates = [(len(clock) - 1) / np.ptp(clock) for clock in clocks]
    for name, clock, rate in zip(names, clocks, rates, strict=True):
        if abs(rate / rates[0] - 1) * len(clock) > 0.5:
            raise InputError(
                f"The videos differ in frame rate: {names[0]} has {rates[0]:.5g} a second, and {name} has {rate:.5g}.",
                "Export them all at one rate.",
            )
        if len(clock) != len(clocks[0]):
            raise InputError(
                f"The videos differ in length: {names[0]} has {len(clocks[0])} frames, and {name} has {len(clock)}.",
                "Trim them to the same moments.",
            )
    clock = clocks[0]
    moments = np.linspace(clock[0], clock[-1], min(frames, len(clock)))
    numbers = np.interp(moments, clock, np.arange(len(clock))).round().astype(int).tolist()
    pictures = []
    for name, source in zip(names, job.steps(sources, 0.3), strict=True):
        read = {frame.number: frame.pixels for frame in source.frames(size, numbers)}
        if len({each.shape for each in read.values()}) > 1:
            raise InputError(f"The frames of {name} differ in size.", "Give the frames of one video.")
        pictures.append(np.array([read[number] for number in numbers]))
    return Clips(pictures, names, numbers, 1 / float(moments[1] - moments[0]))


def changes(pictures: Bytes, reference: Bytes) -> Mask:
    """(frames, height, width): where each frame differs from the reference by more than its noise, without gaps."""
    apart = np.array([cv2.GaussianBlur(cv2.absdiff(each, reference).max(2), (0, 0), 1) for each in pictures])
    threshold = np.clip(_NOISES * np.percentile(apart[:, ::4, ::4], 35), *_CHANGES)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (max(apart.shape[1:]) // 120 * 2 + 3,) * 2)
    return np.array([cv2.morphologyEx((each > threshold).view(np.uint8), cv2.MORPH_CLOSE, disc) for each in apart]) > 0


def most_open(clips: Clips) -> int:
    """The frame in which most is away from its usual place: limbs are then apart, and can be told from each other."""
    small = [each[:, ::3, ::3] for each in clips.pictures]
    areas = sum(changes(each, np.median(each, 0).astype(np.uint8)).mean((1, 2)) for each in small)
    return int(np.argmax(areas * (1 - 0.6 * np.linspace(-1, 1, len(clips.numbers)) ** 2)))


def without_holes(mask: Mask) -> Mask:
    """The inside of a plain thing does not change as it moves."""
    return np.asarray(ndimage.binary_fill_holes(mask))


def window(mask: Mask, camera: Camera) -> tuple[tuple[slice, slice], Camera]:
    """The part of the picture around the mask, and the camera that sees just that."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    spans = []
    for start, length, whole in ((top, height, camera.height), (left, width, camera.width)):
        wider = min(max(length + 24, _LEAST_WINDOW), whole)
        first = int(np.clip(start + (length - wider) // 2, 0, whole - wider))
        spans.append(slice(first, first + wider))
    rows, columns = spans
    size = {"width": columns.stop - columns.start, "height": rows.stop - rows.start}
    return (rows, columns), replace(camera, cx=camera.cx - columns.start, cy=camera.cy - rows.start, **size)


def outward(reference: int, count: int) -> list[tuple[int, int, bool]]:
    """Each other frame, the one before it on the way from the reference, and whether the one before that is known."""
    later = [(frame, frame - 1, frame > reference + 1) for frame in range(reference + 1, count)]
    return later + [(frame, frame + 1, frame + 2 < count) for frame in range(reference - 1, -1, -1)]


def still_error() -> InputError:
    return InputError("Nothing moves in the video, so there is nothing to animate.", "Turn Animate off.")
