#!/usr/bin/env python3
"""Times a draw through the Python package, beside PyTorch's own calls, and prints a row for each problem and way.

The package's options are its variables. The exit status is 1 if it fails a call, or its result differs.
"""

import argparse
import csv
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from calls import Calls, Problem

sys.path.append(str(Path(__file__).parents[1] / "pytorch"))
from turns import ROUNDS, TURN_US, Call, difference, record_turns, time_calls_us

ROTATION_BYTES = 1 << 30
MOST_SETS = 256
LONG_CALL_US = 500  # as for jitgemm-bench --long-calls-once
SPACER_ELEMENTS = 32 << 10
ROUNDINGS = 4  # of PyTorch's separate kernels

Times = tuple[float, float]  # of one call in microseconds: PyTorch's, and the package's


def compare(calls: Calls) -> str:
    """Raises what the package raises. A problem that PyTorch refuses has no peer, and gives an empty text."""
    ours = calls.ours()
    try:
        theirs = calls.theirs()
    except (RuntimeError, ValueError) as refusal:
        print(f"PyTorch refuses a problem: {str(refusal).splitlines()[0]}", file=sys.stderr)
        return ""
    if not isinstance(ours, tuple):
        theirs, ours = (theirs,), (ours,)
    if not ours[0].is_floating_point():
        return "ok" if torch.equal(theirs[0], ours[0]) else "the integers differ"
    faults = (difference(*results, ROUNDINGS) for results in zip(theirs, ours, strict=True))
    return next(filter(None, faults), "ok")


def time_captured(sides: list[Call], sets: int) -> Times:
    theirs_us, ours_us = time_calls_us(record_turns(sides, sets))
    return theirs_us, ours_us


def time_spaced(sides: list[Call], sets: int) -> Times:
    elements = torch.zeros(SPACER_ELEMENTS, device="cuda")

    def spaced(call: Call) -> Call:
        def both(index: int) -> None:
            elements.neg_()
            call(index)

        return both

    theirs_us, ours_us, spacer_us = time_calls_us(record_turns([*map(spaced, [*sides, lambda _: None])], sets))
    return theirs_us - spacer_us, ours_us - spacer_us


def time_eager(sides: list[Call], sets: int) -> Times:
    """Each turn starts on an idle GPU, so that the host cannot work ahead during the other side's."""

    def turn_us(call: Call, calls: int) -> float:
        torch.cuda.synchronize()
        start_s = time.perf_counter()
        for index in range(calls):
            call(index % sets)
        torch.cuda.synchronize()
        return 1e6 * (time.perf_counter() - start_s) / calls

    calls = sets * max(1, round(TURN_US / sets / min(turn_us(call, sets) for call in sides)))
    theirs_us, ours_us = zip(*([turn_us(call, calls) for call in sides] for _ in range(ROUNDS)), strict=True)
    return statistics.median(theirs_us), statistics.median(ours_us)


WAYS: dict[str, Callable[[list[Call], int], Times]] = {
    "eager": time_eager,  # first, since it also makes every call that the others capture
    "back-to-back": time_captured,
    "spaced": time_spaced,
}


def measure(problem: Problem) -> Iterator[dict[str, str]]:
    before_bytes = torch.cuda.memory_allocated()
    sets = [problem.calls()]
    set_bytes = max(torch.cuda.memory_allocated() - before_bytes, 1)
    check = compare(sets[0])
    if check != "ok":
        yield from [{"check": check}] if check else []
        return
    sets += [problem.calls() for _ in range(min(ROTATION_BYTES // set_bytes, MOST_SETS - 1))]
    sides: list[Call] = [lambda index: sets[index].theirs(), lambda index: sets[index].ours()]
    for way, time_us in WAYS.items():
        theirs_us, ours_us = time_us(sides, len(sets))
        figures = {
            "torch_us": f"{theirs_us:.2f}",
            "jitgemm_us": f"{ours_us:.2f}",
            "ratio": f"{theirs_us / ours_us:.4f}",
        }
        yield {"calls": way, **figures, "check": check}
        if ours_us > LONG_CALL_US:
            return


def time_all(rows: list[dict[str, str]], device: str) -> bool:
    """Whether all were right. Rows are flushed, so that a run that is cut short leaves what it had."""
    columns = [*rows[0], "run", "calls", "torch_us", "jitgemm_us", "ratio", "check"]
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    are_right = True
    for cells in rows:
        problem = Problem(cells, device)
        if not problem.is_in_package():
            continue
        torch.backends.cuda.matmul.fp32_precision = "tf32" if problem.a_type == "tf32" else "ieee"
        try:
            results = list(measure(problem))
        except (RuntimeError, ValueError, TypeError, MemoryError) as failure:
            results = [{"check": f"{type(failure).__name__}: {failure}"}]
        writer.writerows(cells | {"run": "1"} | result for result in results)
        sys.stdout.flush()
        torch.cuda.empty_cache()  # the graphs' pools are of no use to the next problem
        are_right &= all(result["check"] == "ok" for result in results)
    return are_right


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", type=Path, help="what draw.py printed")
    with parser.parse_args().problems.open(newline="") as file:
        rows = list(csv.DictReader(file))
    torch.manual_seed(0)
    torch.cuda.set_stream(torch.cuda.Stream())
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = False
    return 0 if time_all(rows, "cuda") else 1


if __name__ == "__main__":
    sys.exit(main())
