#!/usr/bin/env python3
"""Holds the results of a wide draw to the targets, and lists the worst gaps. Fails if a target is missed."""

import argparse
import csv
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

LEAST_TUNED, NEAR, MOST_SHARE_UNDER_NEAR, LEAST_UNTUNED = 0.9, 0.97, 0.03, 0.7
LISTED = 15


@dataclass(frozen=True)
class Interface:
    """Where its results are: the end of their files' names, and the columns of the peer's time and of its own."""

    name: str
    suffix: str
    peer_column: str
    own_column: str


C_API = Interface("C API", ".csv", "cublas_best_us", "jitgemm_us")
PRELOAD = Interface("preload", ".csv", "cublas_best_us", "other_us")
PYTHON = Interface("Python", "-python.csv", "torch_us", "jitgemm_us")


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


def read_rows(path: Path) -> list[dict[str, str]]:
    if not path.exists():
        return []
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def lend_peers(rows: list[dict[str, str]], python_rows: list[dict[str, str]]) -> None:
    """jitgemm-bench has no separate kernels for programs and some gates. Those get PyTorch's, in its fastest way."""
    sizes = itemgetter("suite", "m", "n", "k", "batch")
    times_us = defaultdict(list)
    for row in python_rows:
        if row["torch_us"]:
            times_us[sizes(row)].append(float(row["torch_us"]))
    for row in rows:
        if (row.get("epilogue") or not row["cublas_best_us"]) and sizes(row) in times_us:
            row["cublas_best_us"] = str(min(times_us[sizes(row)]))


def gaps_of(rows: list[dict[str, str]], interface: Interface) -> list[Gap]:
    """From the worst on, each by its median run."""
    ratios: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        peer_us, own_us = row[interface.peer_column], row[interface.own_column]
        if peer_us and own_us:
            ratios[row["suite"], describe(row)][row["calls"]].append(float(peer_us) / float(own_us))
    return sorted(
        min(Gap(statistics.median(runs), suite, calls, problem) for calls, runs in ways.items())
        for (suite, problem), ways in ratios.items()
    )


def print_kinds(title: str, gaps: list[Gap]) -> None:
    """The kind with the worst problem comes first."""
    kinds = defaultdict(list)
    for gap in gaps:
        kinds[gap.suite].append(gap.ratio)
    print(f"\n{title:22} problems   mean  worst")
    for suite, ratios in kinds.items():
        print(f"{suite:22} {len(ratios):8} {statistics.geometric_mean(ratios):6.3f} {ratios[0]:6.3f}")


def holds(gaps: list[Gap], least: float, most_share: float = 0) -> bool:
    under = [gap for gap in gaps if gap.ratio < least]
    is_met = bool(gaps) and len(under) <= most_share * len(gaps)
    print(f"{'met' if is_met else 'MISSED':6} {len(under)} of {len(gaps)} are under {least}; {most_share:.0%} may be")
    for gap in under[:LISTED]:
        print(f"       {gap.ratio:.3f} {gap.suite:14} {gap.calls:12} {gap.problem}")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where run.sh left its results")
    folder = parser.parse_args().folder
    verdicts = []
    wrong: dict[str, str] = {}
    for state in ("tuned", "untuned"):
        for interface in (C_API, PRELOAD, PYTHON):
            path = folder / (state + interface.suffix)
            rows = read_rows(path)
            if interface is C_API:
                lend_peers(rows, read_rows(folder / (state + PYTHON.suffix)))
            wrong |= {f"{path.name}: {describe(row)}": row["check"] for row in rows if row["check"] != "ok"}
            gaps = gaps_of(rows, interface)
            print_kinds(f"{interface.name}, {state}", gaps)
            if state == "tuned":
                verdicts += [holds(gaps, LEAST_TUNED), holds(gaps, NEAR, MOST_SHARE_UNDER_NEAR)]
            elif interface is PRELOAD:
                verdicts.append(holds(gaps, LEAST_UNTUNED))
    for problem, fault in wrong.items():
        print(f"WRONG  {problem}: {fault}")
    return 0 if all(verdicts) and not wrong else 1


if __name__ == "__main__":
    sys.exit(main())
