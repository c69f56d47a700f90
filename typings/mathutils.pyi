# Blender is not in the backend's environment. The tests in tests/blender_addon check its use against the real one.
from typing import Any

def __getattr__(name: str) -> Any: ...
