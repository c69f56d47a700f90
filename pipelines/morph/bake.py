"""Turns a motion into as few shape keys as keep within a tolerance of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...contract.arrays import Floats
from ...contract.errors import InputError
from ...contract.morph_request import MorphRequest
from ...contract.results import FRAME_RATE
from ..export.glb import Clip, Pose, rest_normals
from ..job import Job
from ..media.meshes import Mesh
from .legs import Leg, Passage
from .riders import NO_RIDERS, Ride, Riders

_SAMPLES = 24  # a leg's candidates for shape keys, at the least
_MOST_SAMPLES = 96
_MOST_VERTICES = 8_000_000  # times legs; at six shape keys a leg, that is over a gigabyte
_SWAP = 0.05 / FRAME_RATE  # seconds in which one mesh gives way to the next: between frames, yet a keyframe apart


@dataclass(frozen=True, eq=False)
class _Moment:
    seconds: float
    mesh: Mesh  # whose turn it is
    pose: Pose
    riders: Riders


def check_size(meshes: Sequence[Mesh], request: MorphRequest) -> None:
    """Every shape key holds every vertex, so many large keys make a file that nothing can open."""
    legs = len(meshes) - (not request.loop)
    vertices = sum(len(mesh.vertices) for mesh in meshes[: legs if request.chain == "restart" else 1])
    if vertices * legs > _MOST_VERTICES:
        raise InputError(
            f"{vertices:,} vertices through {len(meshes)} keys would make too large a file.",
            "Decimate the meshes, or make several morphs with fewer keys.",
        )


def bake(
    legs: Sequence[Leg],
    passages: Sequence[Passage],
    attached: Mesh | None,
    request: MorphRequest,
    tolerance: float,
    job: Job,
) -> Clip:
    """`tolerance` is a share of the first key's diagonal."""
    seconds, diagonal = request.frames / FRAME_RATE, legs[0].diagonal
    times = np.linspace(0, 1, min(_SAMPLES * int(np.ceil(np.sqrt(0.0025 / tolerance))), _MOST_SAMPLES) + 1)
    riders, moments, worst = Riders.of(attached) if attached else NO_RIDERS, [], 0.0
    for number, (leg, passage) in enumerate(job.steps(list(zip(legs, passages, strict=True)))):
        mesh, ride, track = leg.shape.mesh, Ride(riders, leg), [passage(time) for time in times]
        posed = leg.poser(request.keep_volume)
        watched = np.array([np.r_[points, ride.at(points, ride.probes).vertices] for points in track])
        # A short step to either side of a key that it passes through keeps the velocity there.
        first, last = int(request.loop or number > 0), len(times) - 1 - int(request.loop or number + 1 < len(legs))
        kept, error = fewest_samples(watched[first : last + 1], tolerance * diagonal)
        kept = sorted({0, *(first + each for each in kept), len(times) - 1})
        worst = max(worst, error)
        if not moments or mesh is not moments[-1].mesh:
            if moments:
                left = replace(moments[-1].pose, name=f"To Key {number + 1}")
                moments[-1] = replace(moments[-1], seconds=number * seconds - _SWAP, pose=left)
            normals = rest_normals(mesh) @ leg.placement.rotation.T
            moments.append(
                _Moment(
                    number * seconds, mesh, Pose(f"Key {number + 1}", leg.placement(mesh.vertices), normals), riders
                )
            )
        for sample in kept[1:]:
            time, riders = float(times[sample]), ride.at(track[sample])
            name = f"Key {leg.keys[1] + 1}" if time == 1 else f"Key {number + 1} + {time:.0%}"
            if time == 1 and leg.keys[1] == 0 and leg.fit is None:
                moments.append(replace(moments[0], seconds=(number + 1) * seconds))
            else:
                pose = Pose(name, *posed(track[sample], time))
                moments.append(_Moment((number + time) * seconds, mesh, pose, riders))
    clip = _clip(moments, attached)
    job.figures |= {"shape_keys": len(clip.poses) - 1, "bake_error_percent": round(100 * worst / diagonal, 3)}
    return replace(
        clip, key_times=tuple(number * seconds for number in range(len(legs) + 1)), camera=legs[0].shape.camera
    )


def _clip(moments: list[_Moment], attached: Mesh | None) -> Clip:
    """All the meshes as one, each shrunk to a point while it is not its turn."""
    rests = {each.mesh: each.pose for each in reversed(moments)}
    meshes, poses = list(dict.fromkeys(each.mesh for each in moments)), {}
    for each in moments:
        middle = each.pose.vertices.mean(0)
        shown = [
            each.pose if mesh is each.mesh else replace(rests[mesh], vertices=np.tile(middle, (len(mesh.vertices), 1)))
            for mesh in meshes
        ]
        vertices = np.concatenate([*(pose.vertices for pose in shown), each.riders.vertices], dtype=np.float32)
        normals = np.concatenate([*(pose.normals for pose in shown), each.riders.normals], dtype=np.float32)
        poses.setdefault(each.pose, Pose(each.pose.name, vertices, normals))
    whole = Mesh(tuple(part for mesh in (*meshes, attached) if mesh for part in mesh.parts))
    weights = np.eye(len(poses))[[list(poses).index(each.pose) for each in moments]]
    return Clip(whole, tuple(poses.values()), np.array([each.seconds for each in moments]), weights)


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
