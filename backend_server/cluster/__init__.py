"""Jobs on a Ray cluster. Ray reads these settings when it is imported, and its processes inherit them."""

import os
from importlib.util import find_spec

from ...contract.errors import SplatweenError

if find_spec("ray") is None:
    raise SplatweenError("Ray is not installed.", 'In Splatween\'s folder, run `pip install ".[ray]"`.')

os.environ |= {
    "RAY_USAGE_STATS_ENABLED": "0",
    # On any system, this keeps Ray from finding its own address by a socket to a public DNS server.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_open_telemetry": "0",
    "RAY_worker_niceness": "0",
}
