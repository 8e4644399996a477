"""What the governor, which measures, and the metrics, which report, agree on."""

import math

LATENCY_BOUNDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, math.inf)
"""Upper bounds in seconds of the buckets that a prepare is tallied in, as ``prepare_le:<bound>``."""
