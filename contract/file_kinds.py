"""The files that jobs take, by their lower-case suffix."""

LINEAR_PICTURES = (".exr", ".hdr")
PICTURES = (
    *(".png", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".tga", ".psd"),
    *LINEAR_PICTURES,
)
VIDEOS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".wmv", ".ogv", ".gif")
MESHES = (".glb", ".gltf", ".obj", ".ply", ".stl")
