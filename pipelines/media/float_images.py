"""Reads a file's exact values, for EXR pictures and depth maps."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...contract.arrays import Floats
from ...contract.errors import InputError
from .colour_spaces import GAMUTS
from .limits import check_pixel_count


class FloatImage(NamedTuple):
    values: Floats  # (height, width, channels), upright; whole-number formats come as 0..1
    alpha: Floats | None
    gamut: tuple[float, ...] | None  # if the file tells


def float_size(path: Path) -> tuple[int, int]:
    import OpenImageIO

    image = OpenImageIO.ImageBuf(str(path))
    size = image.spec().width, image.spec().height
    image.geterror()
    return size


def read_floats(path: Path, preferred: tuple[str, ...] = ()) -> FloatImage:
    """If a channel's name ends in one of `preferred`, it alone is returned."""
    import OpenImageIO

    image = OpenImageIO.ImageBuf(str(path))
    spec = image.spec()
    check_pixel_count(path, spec.width, spec.height)
    if not image.read(force=True, convert=OpenImageIO.FLOAT):
        image.geterror()  # the library prints any error that is left unread
        raise InputError(f"{path} is damaged, or not a picture.", "Save it again as EXR or 16-bit PNG.")
    upright = OpenImageIO.ImageBufAlgo.reorient(image)
    values = np.asarray(upright.get_pixels(OpenImageIO.FLOAT, upright.roi_full))
    named = [i for i, name in enumerate(spec.channelnames) if name.lower().endswith(preferred)]
    channels = named[:1] or [i for i in range(spec.nchannels) if i != spec.alpha_channel] or [0]
    space = spec.get_string_attribute("colorInteropID").removeprefix("lin_").partition("_")[0]
    alpha = values[..., spec.alpha_channel] if spec.alpha_channel > 0 else None
    return FloatImage(values[..., channels], alpha, spec.getattribute("chromaticities") or GAMUTS.get(space))
