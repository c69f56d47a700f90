"""The command line, the RPyC service and the worker that it supervises. Starts without torch."""

import gc
import os

# numpy's, scipy's and torch's own threads spin between calls, on the cores that the kernels need.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

# Searching torch and transformers for garbage, while they load, would take a tenth of a short job.
gc.set_threshold(10_000, 30, 100)
