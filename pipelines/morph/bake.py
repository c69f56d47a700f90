"""Turns a motion into as few shape keys as keep within a tolerance of it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...contract.arrays import Floats
from ...contract.morph_request import MorphRequest
from ...contract.results import FRAME_RATE
from ..export.glb import Clip, Pose, rest_normals
from ..job import Job
from ..media.meshes import Mesh
from .legs import Leg
from .motion import Passage

_SAMPLES = 24  # a leg's candidates for shape keys, at the least
_MOST_SAMPLES = 96
_SWAP = 0.05 / FRAME_RATE  # seconds in which one mesh gives way to the next: between frames, yet a keyframe apart


def bake(legs: Sequence[Leg], passages: Sequence[Passage], request: MorphRequest, tolerance: float, job: Job) -> Clip:
    """`tolerance` is a share of the first key's diagonal."""
    diagonal, seconds = float(np.linalg.norm(np.ptp(legs[0].start.points, axis=0))), request.frames / FRAME_RATE
    samples = min(_SAMPLES * int(np.ceil(np.sqrt(0.0025 / tolerance))), _MOST_SAMPLES)
    runs: list[list[tuple[float, Pose]]] = []  # for each mesh, its poses and their times
    errors = []
    for number, (leg, passage) in enumerate(job.steps(list(zip(legs, passages, strict=True)))):
        track = np.array([passage(time) for time in np.linspace(0, 1, samples + 1)])
        kept, error = fewest_samples(track, tolerance * diagonal)
        errors.append(error)
        if number == 0 or leg.shape is not legs[number - 1].shape:
            normals = rest_normals(leg.shape.mesh) @ leg.placement.rotation.T
            runs.append(
                [(number * seconds, Pose(f"Key {number + 1}", leg.placement(leg.shape.mesh.vertices), normals))]
            )
        for sample in kept[1:]:
            time = sample / samples
            name = f"Key {leg.keys[1] + 1}" if time == 1 else f"Key {number + 1} + {time:.0%}"
            home = time == 1 and leg.fit is None
            pose = runs[0][0][1] if home else Pose(name, *leg.posed(track[sample], time, request.keep_volume))
            runs[-1].append(((number + time) * seconds, pose))
    meshes = list(dict.fromkeys(leg.shape.mesh for leg in legs))
    times, sequence = zip(*(runs[0] if len(runs) == 1 else _in_turn(runs)), strict=True)
    poses = tuple(dict.fromkeys(sequence))
    job.figures |= {"shape_keys": len(poses) - 1, "bake_error_percent": round(100 * max(errors) / diagonal, 3)}
    mesh = meshes[0] if len(runs) == 1 else Mesh(tuple(part for each in meshes for part in each.parts))
    key_times = tuple(number * seconds for number in range(len(legs) + 1))
    return Clip(mesh, poses, np.array(times), tuple(map(poses.index, sequence)), key_times, camera=legs[0].shape.camera)


def _in_turn(runs: list[list[tuple[float, Pose]]]) -> list[tuple[float, Pose]]:
    """All the meshes as one, each shrunk to a point while it is not its turn."""
    rests, joined = [run[0][1] for run in runs], []
    for turn, run in enumerate(runs):
        for step, (time, pose) in enumerate(run):
            hidden = [replace(rest, vertices=np.tile(pose.vertices.mean(0), (len(rest.vertices), 1))) for rest in rests]
            parts = [*hidden[:turn], pose, *hidden[turn + 1 :]]
            leaving = step == len(run) - 1 and turn < len(runs) - 1
            vertices, normals = np.concatenate([p.vertices for p in parts]), np.concatenate([p.normals for p in parts])
            joined.append(
                (time - leaving * _SWAP, Pose(f"To {pose.name}" if leaving else pose.name, vertices, normals))
            )
    return joined


def fewest_samples(track: Floats, tolerance: float) -> tuple[list[int], float]:
    """Of points at even times (times, n, 3), the fewest times between which straight lines will do; and their error."""
    track = track.astype(np.float32)
    best: list[tuple[int, float, list[int]]] = [(0, 0.0, [0])]  # for each end: count, worst error, the times
    for end in range(1, len(track)):
        ways = []
        for start in reversed(range(end)):
            shares = np.linspace(0, 1, end - start + 1, dtype=np.float32)[:, None, None]
            gaps = track[start] + shares * (track[end] - track[start]) - track[start : end + 1]
            error = float(np.sqrt(np.einsum("tnc,tnc->tn", gaps, gaps).max()))
            if error > tolerance and ways:
                break
            ways.append((best[start][0] + 1, max(best[start][1], error), [*best[start][2], end]))
        best.append(min(ways))
    return best[-1][2], best[-1][1]
