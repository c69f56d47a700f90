"""`scene.ply`: binary, with the usual 3DGS columns. Only numpy, since the add-on reads it inside Blender."""

from pathlib import Path

import numpy as np

from .arrays import Floats
from .errors import InputError
from .splats import CONSTANT_HARMONIC, Splats

_ROWS_AT_ONCE = 1 << 16  # keeps the interleaving in the processor's cache


def _header(count: int, harmonics: int) -> bytes:
    groups = {"f_dc": 3, "f_rest": 3 * harmonics}, {"scale": 3, "rot": 4}
    colour, shape = ([f"{name}_{i}" for name, size in group.items() for i in range(size)] for group in groups)
    columns = "".join(f"property float {name}\n" for name in ["x", "y", "z", *colour, "opacity", *shape])
    return f"ply\nformat binary_little_endian 1.0\nelement vertex {count}\n{columns}end_header\n".encode()


def write_ply(path: Path, splats: Splats) -> None:
    with path.open("wb") as file:
        file.write(_header(len(splats), splats.harmonics.shape[1]))
        for start in range(0, len(splats), _ROWS_AT_ONCE):
            part = splats[start : start + _ROWS_AT_ONCE]
            opacities = part.opacities.clip(1e-6, 1 - 1e-6)[:, None]
            columns = [
                part.centres,
                (part.colours - 0.5) / CONSTANT_HARMONIC,
                part.harmonics.transpose(0, 2, 1).reshape(len(part), -1),
                np.log(opacities / (1 - opacities)),
                np.log(np.maximum(part.scales, 1e-12)),
                part.rotations,
            ]
            file.write(np.concatenate(columns, 1, dtype="<f4").data)


def read_ply(path: Path) -> Splats:
    """Reads what `write_ply` wrote."""
    try:
        with path.open("rb") as file:
            head = file.read(4096).partition(b"end_header\n")[0]
            count, harmonics = int(head.split(b"\n")[2].split()[-1]), head.count(b"f_rest_") // 3
            header = _header(count, harmonics)
            if not header.startswith(head):
                raise ValueError("its columns are another program's")
            file.seek(len(header))
            table = np.fromfile(file, "<f4").reshape(count, 14 + 3 * harmonics)
    except (OSError, ValueError, IndexError) as error:
        raise InputError(f"{path} cannot be read ({error}).", "Generate the scene again.") from error

    def columns(start: int, stop: int | None) -> Floats:
        return np.ascontiguousarray(table[:, start:stop])

    return Splats(
        centres=columns(0, 3),
        scales=np.exp(columns(-7, -4)),
        rotations=columns(-4, None),
        opacities=1 / (1 + np.exp(-table[:, -8])),
        colours=columns(3, 6) * CONSTANT_HARMONIC + 0.5,
        harmonics=np.ascontiguousarray(table[:, 6:-8].reshape(count, 3, harmonics).transpose(0, 2, 1)),
    )
