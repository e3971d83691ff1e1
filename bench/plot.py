#!/usr/bin/env python3
"""Draws every shape's ratio in a CSV from jitgemm-bench, by suite. Needs matplotlib."""

import argparse
import csv
import math
import statistics
from collections import defaultdict
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

SHAPE_COLUMNS = ("m", "n", "k", "batch", "layout", "type", "out")
FUSION_COLUMNS = (
    *("bias", "activation", "addend", "c_type", "epilogue"),
    *("scale_a", "scale_b", "device_factors", "gated", "grouped"),
)
OFF_CELLS = ("", "none", "0")
TICKS = (0.1, 0.25, 0.5, 0.7, 0.8, 0.9, 1, 1.2, 1.5, 2, 2.5, 3, 4, 6, 8, 12, 16)
AHEAD, BEHIND = "#1f6fb2", "#d1495b"

# The cells of the shape columns, and each fusion that is on.
Shape = tuple[tuple[str, ...], tuple[str, ...]]

# By suite, then by shape: the ratio in each run.
Suites = dict[str, dict[Shape, list[float]]]


def shape_of(row: dict[str, str]) -> Shape:
    fusions = (f"{column}={row[column]}" for column in FUSION_COLUMNS if row.get(column, "") not in OFF_CELLS)
    return tuple(row[column] for column in SHAPE_COLUMNS), tuple(fusions)


def read_results(paths: list[Path]) -> tuple[Suites, set[str]]:
    """Returns the ratios, and the names of the GPUs that they were measured on."""
    suites: Suites = defaultdict(lambda: defaultdict(list))
    devices = set()
    for path in paths:
        with path.open(newline="", encoding="utf-8") as file:
            reader = csv.DictReader(file, restval="")
            missing = {"suite", "ratio", "device", *SHAPE_COLUMNS} - set(reader.fieldnames or ())
            if missing:
                raise ValueError(f"{path} lacks the columns {', '.join(sorted(missing))}")
            for row in reader:
                if not row["ratio"] and row["device"]:  # there is no peer
                    continue
                try:
                    ratio = float(row["ratio"])
                except ValueError:
                    ratio = math.nan
                if not 0 < ratio < math.inf:
                    raise ValueError(f"{path}:{reader.line_num}: ratio {row['ratio']!r} is not a positive number")
                suite = row["suite"] + (" spaced" if row.get("calls") == "spaced" else "")
                suites[suite][shape_of(row)].append(ratio)
                devices.add(row["device"])
    if not suites:
        raise ValueError("there are no rows to draw")
    return suites, devices


def draw_panel(axes: Axes, suites: Suites) -> None:
    """A dot for each shape, sorted within its suite, and a bar at the suite's geometric mean."""
    labels = []
    for place, (suite, shapes) in enumerate(suites.items()):
        ratios = sorted(statistics.median(runs) for runs in shapes.values())
        mean = statistics.median(statistics.geometric_mean(run) for run in zip(*shapes.values(), strict=False))
        offsets = [place + 0.8 * ((index + 0.5) / len(ratios) - 0.5) for index in range(len(ratios))]
        axes.scatter(offsets, ratios, s=14, c=[AHEAD if ratio >= 1 else BEHIND for ratio in ratios], zorder=3)
        axes.hlines(mean, place - 0.42, place + 0.42, colors="black", linewidth=1.2)
        labels.append(f"{suite}\n{mean:.2f}")

    axes.axhline(1, color="gray", linewidth=0.8, linestyle="--")
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    ticks = [tick for tick in TICKS if low <= tick <= high]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_xticks(range(len(labels)), labels)
    axes.grid(axis="y", alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)


def draw(suites: Suites, devices: set[str]) -> Figure:
    """Suites with fusions get a panel of their own, since their peers and the range of their ratios differ."""
    panels: dict[bool, Suites] = defaultdict(dict)
    for suite, shapes in suites.items():
        panels[any(fusions for _, fusions in shapes)][suite] = shapes
    width = max(6.0, 1.15 * max(map(len, panels.values())))
    figure = Figure(figsize=(width, 4.5 * len(panels)), layout="constrained")
    figure.suptitle(f"Every shape, and each suite's geometric mean: {', '.join(sorted(devices))}", fontsize=10)
    for place, is_fused in enumerate(sorted(panels), start=1):
        axes = figure.add_subplot(len(panels), 1, place)
        draw_panel(axes, panels[is_fused])
        axes.set_ylabel(f"{'The peer' if is_fused else 'cuBLASLt'}'s best time over jitgemm's")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="CSV files written by jitgemm-bench --csv")
    parser.add_argument("-o", "--output", required=True, type=Path, help="the SVG file to write")
    arguments = parser.parse_args()
    try:
        # With a fixed salt and no date, the same results give the same file.
        with rc_context({"svg.hashsalt": "jitgemm", "svg.fonttype": "none", "text.parse_math": False}):
            draw(*read_results(arguments.results)).savefig(arguments.output, format="svg", metadata={"Date": None})
    except (OSError, ValueError, csv.Error) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
