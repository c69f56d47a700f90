import os
import subprocess
import sys

_ENABLE = """
import bpy, os, sys, threading
bpy.ops.preferences.addon_enable(module="bl_ext.user_default.splatween")
assert hasattr(bpy.context.scene, "splatween")
assert "rpyc" not in sys.modules
assert not [name for name, module in sys.modules.items() if ".splatween." in name and hasattr(module, "np")]
assert threading.active_count() == 1 and not os.path.exists(os.environ["SPLATWEEN_HOME"])
"""


def test_enabling_starts_nothing_and_loads_nothing_heavy(tmp_path):
    subprocess.run(
        [sys.executable, "-c", _ENABLE], env=os.environ | {"SPLATWEEN_HOME": str(tmp_path / "no")}, check=True
    )
