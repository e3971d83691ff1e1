#!/usr/bin/env python3
"""Holds the results of a wide draw to the targets, and lists the worst gaps. Fails if a target is missed."""

import argparse
import csv
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

LEAST_TUNED, NEAR, MOST_SHARE_UNDER_NEAR, LEAST_UNTUNED = 0.9, 0.97, 0.03, 0.7
LISTED = 15

# The suites of draw.py that are calls of cuBLAS, which the preload library serves untuned.
CUBLAS_SUITES = (
    *("plain", "decode", "ragged", "wide_types", "complex_types", "split", "eight_bits"),
    *("batched", "tiny", "pointers", "fused"),
)


@dataclass(frozen=True, order=True)
class Gap:
    """A problem in the way of calling in which it does worst."""

    ratio: float
    suite: str
    calls: str
    problem: str


def describe(row: dict[str, str]) -> str:
    """The columns between the suite and the run are the problem's key."""
    columns = list(row)
    cells = {column: row[column] for column in columns[1 : columns.index("run")]}
    sizes = "x".join(cells.pop(side) for side in "mnk")
    return " ".join([sizes, *(f"{name}={cell}" for name, cell in cells.items() if cell not in ("", "0", "none"))])


def read(path: Path) -> tuple[list[Gap], list[str]]:
    """The gaps from the worst on, each by its median run, and what gave a wrong result."""
    ratios: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    wrong = []
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            if row["check"] != "ok":
                wrong.append(f"{describe(row)}: {row['check']}")
            if row["ratio"]:
                ratios[row["suite"], describe(row)][row["calls"]].append(float(row["ratio"]))
    gaps = (
        min(Gap(statistics.median(runs), suite, calls, problem) for calls, runs in ways.items())
        for (suite, problem), ways in ratios.items()
    )
    return sorted(gaps), wrong


def holds(title: str, gaps: list[Gap], least: float, most_share: float = 0) -> bool:
    under = [gap for gap in gaps if gap.ratio < least]
    is_met = bool(gaps) and len(under) <= most_share * len(gaps)
    print(f"{'met' if is_met else 'MISSED':6} {title}: {len(under)} of {len(gaps)} are under {least}")
    for gap in under[:LISTED]:
        print(f"       {gap.ratio:.3f} {gap.suite:14} {gap.calls:12} {gap.problem}")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tuned", type=Path, help="the CSV of jitgemm-bench")
    parser.add_argument("untuned", type=Path, help="likewise under JITGEMM_TUNE=never, with no database")
    arguments = parser.parse_args()
    (tuned, wrong), (untuned, also_wrong) = read(arguments.tuned), read(arguments.untuned)
    for line in wrong + also_wrong:
        print("WRONG ", line)
    verdicts = [
        not wrong + also_wrong,
        holds("tuned", tuned, LEAST_TUNED),
        holds(f"tuned, all but {MOST_SHARE_UNDER_NEAR:.0%}", tuned, NEAR, MOST_SHARE_UNDER_NEAR),
        holds("untuned calls of cuBLAS", [gap for gap in untuned if gap.suite in CUBLAS_SUITES], LEAST_UNTUNED),
    ]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
