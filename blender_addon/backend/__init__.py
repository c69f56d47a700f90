"""Installing, starting and talking to the backend. Nothing here needs Blender."""
