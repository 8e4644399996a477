"""Speed and memory, as ratios within one run. From the repository's root: ``python -m benchmarks.NAME``."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
