"""Lends the scripts of this folder the verdicts of bench/pytorch."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "pytorch"))
from common import Verdicts

__all__ = ["Verdicts"]
