"""Example pictures, and the Blender scripts that render them."""

import bpy  # noqa: F401  # bmesh and mathutils exist only once bpy is imported
