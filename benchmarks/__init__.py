"""Speed and memory, as ratios within one run. From the repository's root: ``python -m benchmarks.NAME``."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.setdefault("LANCEDB_LOG", "error")  # Or it writes two warnings within each timed search.
