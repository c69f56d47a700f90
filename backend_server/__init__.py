"""The command line, the RPyC service and the worker that it supervises. Starts without torch."""

import os

# numpy's and scipy's own threads spin between calls, on the cores that the kernels need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
