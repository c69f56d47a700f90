"""Makes the README's animation of the two results of `python start.py`: python -m docs.make_animation [FOLDER]"""

import sys
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from splatween.contract.results import PREVIEW

ROOT = Path(__file__).parents[1]
HEIGHT, STEPS = 270, 16


def frames_of(result: Path) -> list[Image.Image]:
    with av.open(result / PREVIEW) as container:
        frames = [frame.to_image() for frame in container.decode(video=0)]
    return [frames[at] for at in np.linspace(0, len(frames) - 1, STEPS).round().astype(int)]


def main() -> None:
    results, sheets = Path(sys.argv[1]) if sys.argv[1:] else ROOT / "out", []
    for views in zip(frames_of(results / "scene"), frames_of(results / "morph"), strict=True):
        sheets.append(Image.fromarray(np.hstack([ImageOps.contain(each, (9999, HEIGHT)) for each in views])))
    loop = sheets[1:] + sheets[-2:0:-1]
    sheets[0].save(ROOT / "docs/results.webp", save_all=True, append_images=loop, duration=80, loop=0, quality=70)


if __name__ == "__main__":
    main()
