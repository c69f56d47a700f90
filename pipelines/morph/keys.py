"""Reads a request's keys and makes a shape of each."""

from pathlib import Path

from ...contract.arrays import Bytes
from ...contract.errors import InputError
from ...contract.file_kinds import MESHES, PICTURES
from ...contract.morph_request import MorphRequest
from ...presets.morph_qualities import MorphQuality
from ..job import Job
from ..media.mesh_files import read_mesh
from ..media.meshes import Mesh
from ..media.pictures import read_picture
from ..threads import side_by_side
from .meshes.proxy import mesh_shape
from .pictures.cutout import Cutout
from .pictures.depths import relief_of
from .pictures.inflate import inflate
from .pictures.layers import whole
from .pictures.matte import find_matte, with_strokes
from .shape import Shape

_TEXTURE_SIZE = 2048  # pixels, along a picture's long side


def make_shapes(request: MorphRequest, quality: MorphQuality, job: Job) -> tuple[list[Shape], list[Bytes]]:
    """And each picture, small, with the matte that was found."""
    paths = [Path(each) for each in request.inputs]
    for path in filter(Path.is_dir, paths):
        raise InputError(f"{path} is a folder.", "Give each key's own file.")
    if request.from_meshes:
        meshes = [(path.name, read_mesh(path, job.warn)) for path in job.steps(paths, 0, 0.3)]
        if request.picture:
            from .generated import painted

            meshes[0] = meshes[0][0], painted(meshes[0][1], Path(request.picture), job)
        return side_by_side(lambda each: mesh_shape(*each, quality, request.seed), meshes), []
    pictures = [read_picture(path, _TEXTURE_SIZE) for path in job.steps(paths, 0, 0.1)]
    cutouts, shown = [], []
    for key, mask in enumerate(job.steps(_masks(request.masks, paths), 0.1, 0.6)):
        picture, name = pictures[key], paths[key].name
        strokes = [each for each in request.strokes if each.key == key + 1]
        alpha, small = with_strokes(picture, name, find_matte(picture, name, mask, job), strokes)
        cutouts.append((name, Cutout(picture, alpha)))
        shown.append(small)
    if request.shapes == "hunyuan3d":
        from .generated import generated

        meshes = zip((path.name for path in paths), generated(cutouts, request, job), strict=True)
        return side_by_side(lambda each: mesh_shape(*each, quality, request.seed), meshes), shown
    return [
        inflate(name, cutout, whole(cutout.working), relief_of(cutout.working, job), quality)
        for name, cutout in job.steps(cutouts, 0.6)
    ], shown


def read_attached(path: str, job: Job) -> Mesh | None:
    if path and (Path(path).suffix.lower() not in MESHES or Path(path).is_dir()):
        raise InputError(f"{path} is not a mesh file, and cannot be attached.", f"Give one of {', '.join(MESHES)}.")
    return read_mesh(Path(path), job.warn) if path else None


def _masks(folder: str, keys: list[Path]) -> list[Path | None]:
    if not folder:
        return [None] * len(keys)
    files = sorted(Path(folder).glob("*"))
    own = {key.resolve() for key in keys}
    found = {file.stem.lower(): file for file in files if file.suffix.lower() in PICTURES and file.resolve() not in own}
    masks = [found.get(key.stem.lower()) or found.get(str(number + 1)) for number, key in enumerate(keys)]
    if not any(masks):
        raise InputError(
            f"{folder} is not a folder with a mask for any key.", f"Put one in a folder as {keys[0].stem}.png or 1.png."
        )
    return masks
