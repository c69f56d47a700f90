"""Writes the small video that shows a result."""

from collections.abc import Callable, Iterable
from pathlib import Path

import av

from ...contract.arrays import Bytes
from ...contract.results import FRAME_RATE

PREVIEW_SIZE = 480  # pixels along the long side


def write_video(path: Path, frames: Iterable[Bytes], written: Callable[[int], None] = lambda _: None) -> None:
    """RGB frames, as H.264. `written` hears the count after each."""
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream("libx264", FRAME_RATE, {"crf": "19", "preset": "veryfast"})
        for index, frame in enumerate(frames):
            if index == 0:
                stream.height, stream.width = (side + side % 2 for side in frame.shape[:2])  # as 4:2:0 colour needs
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            written(index + 1)
        container.mux(stream.encode())
