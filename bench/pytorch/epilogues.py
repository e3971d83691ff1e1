#!/usr/bin/env python3
"""Times five fusions with torch.compile's max-autotune and with jitgemm's epilogue programs, on the same tensors.

Each problem has a process of its own. They compile together, and then race one at a time. JITGEMM_DB names jitgemm's
database, and TORCHINDUCTOR_CACHE_DIR the folder in which Inductor keeps its work for the next run. The exit status is 1
if a problem fails or its outputs differ.
"""

import argparse
import csv
import fcntl
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from common import create_csv, positive
from fusions import FUSIONS
from race import Race, Result

CORES = len(os.sched_getaffinity(0))
RACE_TIMEOUT_S = 60


class Problem(NamedTuple):
    name: str
    m: int

    def __str__(self) -> str:
        return f"{self.name} {self.m}x{FUSIONS[self.name].n}x{FUSIONS[self.name].k}"


def lock_autotuner(lock_path: str) -> None:
    """Makes Inductor hold a lock while it times a kernel, so that processes do not spoil each other's choices."""
    from torch._inductor.runtime.benchmarking import benchmarker

    unlocked = benchmarker.benchmark_gpu

    def locked(*arguments: object, **keywords: object) -> object:
        with Path(lock_path).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return unlocked(*arguments, **keywords)

    benchmarker.benchmark_gpu = locked


def work(problem: Problem, library: str, lock_path: str, parent: Connection) -> None:
    """Reports when it has compiled, waits for the number of runs, and sends their result."""
    lock_autotuner(lock_path)
    race = Race(FUSIONS[problem.name], problem.m, library)
    parent.send(None)
    parent.send(race.run(parent.recv()))


class Worker:
    """A process that runs `work`. Once it has failed, it is stopped and `failure` says why."""

    def __init__(self, problem: Problem, library: str, lock_path: str) -> None:
        context = multiprocessing.get_context("spawn")
        self.problem = problem
        self.failure = ""
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=work, args=(problem, library, lock_path, far_end), name=str(problem))
        self.process.start()
        far_end.close()

    def receive(self, activity: str, timeout_s: float) -> Any:  # noqa: ANN401 (whatever was sent)
        try:
            if self.pipe.poll(max(timeout_s, 0)):
                return self.pipe.recv()
            self.failure = f"it ran out of time while {activity}"
        except (EOFError, ConnectionError):
            self.process.join(RACE_TIMEOUT_S)
            self.failure = f"its process ended with status {self.process.exitcode} while {activity}"
        self.stop()
        return None

    def race(self, runs: int) -> Result:
        if not self.failure and self.process.is_alive():
            self.pipe.send(runs)
        result: Result | None = None if self.failure else self.receive("racing", RACE_TIMEOUT_S)
        self.stop()
        return result or Result([], self.failure)

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def run_together(problems: list[Problem], options: argparse.Namespace) -> Iterator[tuple[Problem, Result]]:
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(max(CORES // len(problems), 1)))
    with tempfile.NamedTemporaryFile() as lock:
        workers = [Worker(problem, options.library, lock.name) for problem in problems]
        try:
            deadline_s = time.monotonic() + options.compile_timeout
            for worker in workers:
                worker.receive("compiling", deadline_s - time.monotonic())
            for worker in workers:
                yield worker.problem, worker.race(options.runs)
        finally:
            for worker in workers:
                worker.stop()


def report(problem: Problem, result: Result, file: TextIO) -> None:
    """Rows are flushed, so that a run that is cut short leaves what it had."""
    fusion = FUSIONS[problem.name]
    cells = [problem.name, problem.m, fusion.n, fusion.k]
    rows = [
        [*cells, run, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.4f}", result.check]
        for run, (theirs, ours) in enumerate(result.times_us, start=1)
    ]
    csv.writer(file, lineterminator="\n").writerows(rows or [[*cells, "", "", "", "", result.check]])
    file.flush()

    figures = "FAILED"
    if result.times_us:
        theirs_us, ours_us = (statistics.median(column) for column in zip(*result.times_us, strict=True))
        ratio = statistics.median(theirs / ours for theirs, ours in result.times_us)
        figures = f"{theirs_us:13.2f} {ours_us:9.2f} {ratio:6.3f}"
    print(f"{problem!s:32} {figures}  {result.check}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--fusions", nargs="+", choices=FUSIONS, default=list(FUSIONS), help="which to time")
    parser.add_argument("--m", nargs="+", type=positive, default=[16, 512, 4096], help="the rows of the inputs")
    parser.add_argument("--runs", type=positive, default=3, help="races of each problem, whose median is reported")
    parser.add_argument("--csv", type=Path, default=os.devnull, help="write a row for each problem and run")
    parser.add_argument("--library", default="libjitgemm.so", help="the library's path, or its name")
    parser.add_argument("--jobs", type=positive, default=CORES, help="how many problems compile together")
    parser.add_argument("--compile-timeout", type=positive, default=400, help="the seconds that they get for it")
    options = parser.parse_args()
    file = create_csv(parser, options.csv)

    problems = [Problem(name, m) for name in options.fusions for m in options.m]
    ratios = []  # of each problem that came out right, in each run
    print(f"{'Times of one call in us':32} torch.compile   jitgemm  ratio", flush=True)
    with file:
        file.write("fusion,m,n,k,run,torch_us,jitgemm_us,ratio,check\n")
        for first in range(0, len(problems), options.jobs):
            for problem, result in run_together(problems[first : first + options.jobs], options):
                report(problem, result, file)
                if result.check == "ok":
                    ratios.append([theirs / ours for theirs, ours in result.times_us])
    if ratios:
        mean = statistics.median(statistics.geometric_mean(run) for run in zip(*ratios, strict=True))
        print(f"Geometric mean over {len(ratios)} of {len(problems)} problems: {mean:.3f}")
    return int(len(ratios) < len(problems))


if __name__ == "__main__":
    sys.exit(main())
