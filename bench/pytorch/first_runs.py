#!/usr/bin/env python3
"""Times whole programs in fresh processes: under cuBLAS, under the preload library from an empty database (cold), and
again with the database that this left (warm).

programs.py says what the clock covers. Of jitgemm's variables, a process gets only JITGEMM_DB. The exit status is 1 if
a target is missed or a process fails.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple, TextIO

from common import GPT2_SPEEDUP, Verdicts, add_preload_option, create_csv, positive

PROGRAMS = ["chat", "bert", "lu", "gpt2"]
OURS = ("cold", "warm")  # the modes under the preload library
COLD_FACTOR, COLD_EXTRA_S = 1.03, 0.1  # the target for a cold run, from cuBLAS's time


class Run(NamedTuple):
    wall_s: float
    steps_ms: list[float]
    digest: str
    has_reached_jitgemm: bool


class RunError(Exception):
    pass


def start(program: str, mode: str, database: Path, options: argparse.Namespace) -> subprocess.Popen[bytes]:
    variables = {name: value for name, value in os.environ.items() if not name.startswith("JITGEMM_")}
    variables |= {"LD_PRELOAD": options.preload, "JITGEMM_DB": str(database)} if mode in OURS else {"LD_PRELOAD": ""}
    command = [sys.executable, str(Path(__file__).with_name("programs.py")), program, *["--tiny"] * options.tiny]
    return subprocess.Popen(command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def finish(process: subprocess.Popen[bytes], mode: str, options: argparse.Namespace) -> Run:
    """Lets a process that has done its imports run. Raises RunError if it gives no time that counts."""
    try:
        output, _ = process.communicate(timeout=options.timeout)
    except subprocess.TimeoutExpired:
        raise RunError(f"the {mode} process was stopped after {options.timeout} s") from None
    if process.returncode:
        raise RunError(f"the {mode} process ended with status {process.returncode}")
    run = Run(**json.loads(output.splitlines()[-1]))
    if mode in OURS and not run.has_reached_jitgemm and not options.tiny:
        raise RunError(f"no call of the {mode} process reached jitgemm through {options.preload}")
    return run


def measure(program: str, options: argparse.Namespace, file: TextIO) -> dict[str, list[Run]]:
    """Returns the runs of each mode. All processes do their imports together, and then run one at a time. A rehearsal
    under cuBLAS comes first, so that no timed run reads libraries from the disk. After that, cuBLAS goes last and first
    in turn."""
    schedule = [(1, "rehearsal")]
    for turn in range(1, options.runs + 1):
        schedule += [(turn, mode) for mode in ((*OURS, "cublas") if turn % 2 else ("cublas", *OURS))]
    runs = defaultdict(list)
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        processes = [start(program, mode, Path(folder, f"{turn}.db"), options) for turn, mode in schedule]
        for process in processes:
            stack.callback(process.kill)
        for process in processes:
            assert process.stdout
            process.stdout.readline()
        for (turn, mode), process in zip(schedule, processes, strict=True):
            run = finish(process, mode, options)
            runs[mode].append(run)
            steps = " ".join(f"{step_ms:.2f}" for step_ms in run.steps_ms)
            csv.writer(file, lineterminator="\n").writerow(
                [program, turn, mode, f"{run.wall_s:.4f}", run.digest, steps]
            )
            file.flush()
    return runs


def judge_times(program: str, runs: dict[str, list[Run]], verdicts: Verdicts) -> None:
    cublas_s = median(run.wall_s for run in runs["cublas"])
    for mode, limit_s in ("cold", COLD_FACTOR * cublas_s + COLD_EXTRA_S), ("warm", cublas_s):
        ours_s = median(run.wall_s for run in runs[mode])
        finding = f"{program}, {mode}: cuBLAS {cublas_s:.3f} s, jitgemm {ours_s:.3f} s, limit {limit_s:.3f} s"
        verdicts.judge(finding, ours_s <= limit_s)
    if program == "gpt2":
        cublas_ms, cold_ms = (median(median(run.steps_ms) for run in runs[mode]) for mode in ("cublas", "cold"))
        ratio = cublas_ms / cold_ms
        finding = f"{program}, cold, median step: cuBLAS {cublas_ms:.2f} ms, jitgemm {cold_ms:.2f} ms, {ratio:.3f}x"
        verdicts.judge(finding, ratio >= GPT2_SPEEDUP)


def judge_bits(program: str, runs: dict[str, list[Run]], verdicts: Verdicts) -> None:
    if len({run.digest for run in runs["rehearsal"] + runs["cublas"]}) > 1:
        print(f"       {program}, bits: no verdict, since cuBLAS's own runs differ", flush=True)
        return
    is_same = len({run.digest for run in runs["cold"] + runs["warm"]}) == 1
    verdicts.judge(f"{program}, bits: the cold and warm runs {'all agree' if is_same else 'differ'}", is_same)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS, help="which to time")
    parser.add_argument("--runs", type=positive, default=3, help="processes for each mode, whose median is reported")
    parser.add_argument(
        "--timeout", type=positive, default=120, help="the seconds that a process gets after its imports"
    )
    parser.add_argument("--csv", type=Path, default=os.devnull, help="write a row for each process")
    parser.add_argument("--tiny", action="store_true", help="try the scripts on the CPU, where times mean nothing")
    add_preload_option(parser)
    options = parser.parse_args()

    verdicts = Verdicts()
    with create_csv(parser, options.csv) as file:
        file.write("program,run,mode,wall_s,digest,steps_ms\n")
        for program in options.programs:
            try:
                runs = measure(program, options, file)
            except RunError as error:
                verdicts.judge(f"{program}: {error}", False)
                continue
            judge_times(program, runs, verdicts)
            judge_bits(program, runs, verdicts)
    return int(verdicts.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
