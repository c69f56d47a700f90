"""The paper's measures of a morph, and warnings where its keys do not go together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import trimesh

from ...contract.arrays import Floats, Ints
from ..export.glb import Clip
from ..job import Job
from ..media.meshes import area, scattered
from .features import Features
from .legs import Leg, Passage
from .neighbours import Neighbours

_TIMES = np.linspace(0, 1, 5)
_SOURCES = 16  # of geodesic distances
_PROBES = 3000
_LEAST_KINSHIP = 0.6
_LEAST_LIKENESS = 0.25
_MOST_MISFIT = 0.25


def report(legs: Sequence[Leg], passages: Sequence[Passage], clip: Clip, job: Job) -> None:
    """For each leg, and overall. Distances are in percent of the first key's diagonal."""
    rows, starts = [], dict(zip(clip.mesh.parts, clip.mesh.starts, strict=False))
    for number, (leg, passage) in enumerate(zip(legs, passages, strict=True)):
        mesh, times = leg.shape.mesh, clip.times[np.searchsorted(clip.times, clip.key_times[number] - 1e-9) :]
        swapped = number + 1 < len(legs) and legs[number + 1].shape is not leg.shape
        end = times[times < clip.key_times[number + 1] - 1e-9][-1] if swapped else clip.key_times[number + 1]
        own = slice(starts[mesh.parts[0]], starts[mesh.parts[0]] + len(mesh.vertices))
        poses = [clip.at(times[0] + time * (end - times[0]))[own] for time in _TIMES]
        areas = np.array([area(pose, mesh.faces) for pose in poses])
        both = (poses[-1], mesh.faces), (leg.target_placement(leg.target.mesh.vertices), leg.target.mesh.faces)
        gaps = np.array([surface_gaps(*both[0], *both[1]), surface_gaps(*both[1], *both[0])]) / legs[0].diagonal
        rows.append([gaps.mean(), gaps.max(), areas.std() / areas.mean(), _geodesic_deviation(leg, passage)])
    names = "chamfer_percent", "hausdorff_percent", "area_deviation_percent", "geodesic_deviation_percent"
    table = 100 * np.array(rows, float)
    overall = np.where([name.startswith("hausdorff") for name in names], table.max(0), table.mean(0))
    job.figures |= dict(zip(names, overall.round(3).tolist(), strict=True))
    job.figures["legs"] = [dict(zip(names, row, strict=True)) for row in table.round(3).tolist()]


def surface_gaps(points: Floats, faces: Ints, other_points: Floats, other_faces: Ints) -> Floats:
    """From places spread over one surface to the other."""
    probes = scattered(points, faces, _PROBES, 0)[2]
    face, _, marks = scattered(other_points, other_faces, 8 * _PROBES, 1)
    gaps, nearest = Neighbours(marks).of(probes, 3)
    probes = probes.repeat(3, 0)
    with np.errstate(all="ignore"):  # a sliver has no nearest point, and its mark stands in
        closest = trimesh.triangles.closest_point(other_points[other_faces[face[nearest.ravel()]]], probes)
    return np.fmin(gaps, np.linalg.norm(closest - probes, axis=1).reshape(-1, 3)).min(1)


def _geodesic_deviation(leg: Leg, passage: Passage) -> float:
    """The standard deviation over time of distances along the surface, over their mean."""
    proxy = leg.shape.proxy
    sources = np.linspace(0, len(proxy.points) - 1, _SOURCES).astype(int)
    distances = np.array([replace(proxy, points=passage(time)).geodesics(sources) for time in _TIMES])
    within = proxy.parts[sources, None] == proxy.parts
    return float(distances.std(0)[within].mean() / (distances.mean(0)[within].mean() + 1e-30))


def warn_of_poor_matches(legs: Sequence[Leg], features: list[Features], job: Job) -> None:
    for leg in legs:
        if leg.fit is None:
            continue
        names = f"{leg.shape.name} and {leg.target.name} (key {leg.keys[1] + 1})"
        kinship = float(features[leg.keys[0]].overall @ features[leg.keys[1]].overall)
        job.figures.setdefault("matches", []).append(
            {"kinship": round(kinship, 3), "likeness": round(leg.fit.likeness, 3), "misfit": round(leg.fit.misfit, 3)}
        )
        if kinship < _LEAST_KINSHIP:
            job.warn(f"{names} do not seem to show the same kind of thing. Add pins to say which part goes where.")
        elif leg.fit.likeness < _LEAST_LIKENESS or leg.fit.misfit > _MOST_MISFIT:
            job.warn(f"The match between {names} is poor. Add pins, or a key between them.")
