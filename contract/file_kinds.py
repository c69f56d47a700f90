"""The files that jobs take, by their lower-case suffix."""

from collections.abc import Sequence
from pathlib import Path

LINEAR_PICTURES = (".exr", ".hdr")
PICTURES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".tga", ".psd"),
    *LINEAR_PICTURES,
)
VIDEOS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".ogv", ".gif")
MESHES = (".glb", ".gltf", ".obj", ".ply", ".stl")


def is_footage(inputs: Sequence[str]) -> bool:
    """A video, several photos or a folder, as against one picture."""
    return len(inputs) > 1 or any(Path(each).suffix.lower() in VIDEOS or Path(each).is_dir() for each in inputs)
