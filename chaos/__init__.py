"""Breaks a running library on purpose, and judges what is left. See docs/performance.md."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]

# The providers' rules and dialects are written down once, in tests/support.
sys.path.append(str(ROOT / "tests"))
