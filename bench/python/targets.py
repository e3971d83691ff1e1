"""How the scripts of this folder race and judge. The verdicts are those of bench/pytorch."""

import statistics
import sys
from collections.abc import Callable
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "pytorch"))
from common import Verdicts

__all__ = ["Verdicts", "race"]

RUNS = 3


def race(theirs: Callable[[], float], ours: Callable[[], float], rounds: int) -> tuple[float, float]:
    """Each function gives one time. Returns the median times of the run whose ratio is the median."""
    runs = []
    for _ in range(RUNS):
        theirs_times, our_times = zip(*[(theirs(), ours()) for _ in range(rounds)], strict=True)
        runs.append((statistics.median(theirs_times), statistics.median(our_times)))
    return sorted(runs, key=lambda times: times[0] / times[1])[RUNS // 2]
