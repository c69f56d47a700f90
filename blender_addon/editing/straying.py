"""How far a camera may stray from the places that a scene was made for."""

from typing import Any

from mathutils import Vector

from ..parts import applied_to

PLACES, STRAY = "splatween_seen_from", "splatween_stray"  # on a cloud's data, in its axes as it was imported


def safe_places(cloud: Any) -> tuple[list[Any], float]:
    """In the world, with the distance around each that is covered."""
    matrix, values = cloud.matrix_world @ applied_to(cloud), cloud.data[PLACES].to_list()
    places = [matrix @ Vector(values[at : at + 3]) for at in range(0, len(values), 3)]
    return places, cloud.data[STRAY] * min(map(abs, matrix.to_scale()))


def excess(cloud: Any, camera: Any) -> float:
    """How far the camera is beyond that; negative within it."""
    places, stray = safe_places(cloud)
    return min((camera.matrix_world.translation - each).length for each in places) - stray
