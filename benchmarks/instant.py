"""Times the instant engine in a warm process, with no stage cached, up to the moment when the result can be opened.

python -m benchmarks.instant PICTURE... [--quality draft] [--size 1024]

Each picture is first resized to the given long side.
"""

import argparse
import os
import resource
import tempfile
import time
from pathlib import Path

from PIL import Image

from splatween.contract.progress import Status
from splatween.contract.scene_request import SceneRequest
from splatween.pipelines.job import Job
from splatween.pipelines.run import run


def measure(picture: Path, quality: str, size: int) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SPLATWEEN_HOME"], image = scratch, Image.open(picture).convert("RGB")
        image.resize([round(side * size / max(image.size)) for side in image.size]).save(f"{scratch}/a.jpg", quality=95)
        request = SceneRequest(inputs=(f"{scratch}/a.jpg",), output=f"{scratch}/out", quality=quality, depth="builtin")
        started, ready = time.perf_counter(), []

        def listen(status: Status) -> None:
            if status.has_result:
                ready.append(time.perf_counter() - started)

        report = run(request, Job(listen))
    print(f"{picture.name}: {ready[0]:.2f} s, {report.figures}, {report.seconds}", flush=True)
    return ready[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="+", type=Path)
    parser.add_argument("--quality", default="standard")
    parser.add_argument("--size", type=int, default=1024)
    arguments = parser.parse_args()
    measure(arguments.pictures[0], "draft", 256)
    seconds = sorted(measure(picture, arguments.quality, arguments.size) for picture in arguments.pictures)
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"median {seconds[len(seconds) // 2]:.2f} s, worst {seconds[-1]:.2f} s, at most {memory:.1f} GB")


if __name__ == "__main__":
    main()
