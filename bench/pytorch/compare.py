#!/usr/bin/env python3
"""Times PyTorch models with and without the preload library, in two processes that take turns on the GPU.

The shapes in MODEL.csv are tuned first, by the `jitgemm` on the PATH. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

from common import GPT2_SPEEDUP, Verdicts, add_preload_option

FOLDER = Path(__file__).parent
BF16_STEP = 2**-8
NOISE = 0.02  # between two processes that run the same code


class Worker:
    """A process that runs models.py. It imports PyTorch at once, and leaves the GPU alone until it is asked."""

    def __init__(self, variables: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, FOLDER / "models.py"],
            env={**os.environ, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def ask(self, *request: str | int) -> Any:  # noqa: ANN401 (JSON)
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        if not reply:
            sys.exit(f"a worker ended with status {self.process.wait()} during {request}")
        return json.loads(reply)


class Comparison(Verdicts):
    def __init__(self, preload: str) -> None:
        super().__init__()
        self.plain = Worker({"LD_PRELOAD": ""})
        # The comparison is of tuned speed, so a shape that MODEL.csv lacks must be tuned before it is timed.
        self.preloaded = Worker({"LD_PRELOAD": preload, "JITGEMM_TUNE": "first-call", "JITGEMM_CUBLAS_REPORT": "1"})

    def ask_both(self, *request: str | int) -> tuple[Any, Any]:
        return self.plain.ask(*request), self.preloaded.ask(*request)

    def race(self, name: str, rounds: int, calls: int, target: float) -> None:
        times = [self.ask_both("time_ms", calls) for _ in range(rounds)]
        plain_ms, preloaded_ms = (statistics.median(column) for column in zip(*times, strict=True))
        ratio = plain_ms / preloaded_ms
        self.judge(f"{name}: cuBLAS {plain_ms:.3f} ms, jitgemm {preloaded_ms:.3f} ms, {ratio:.3f}x", ratio >= target)

    def gpt2(self) -> None:
        plain, preloaded = self.ask_both("train_gpt2", 20)
        gap = max(abs(theirs - ours) / theirs for theirs, ours in zip(plain, preloaded, strict=True))
        self.judge(
            f"GPT-2 loss over 20 steps: cuBLAS {plain[0]:.4f} to {plain[-1]:.4f}, "
            f"jitgemm {preloaded[0]:.4f} to {preloaded[-1]:.4f}, at most {gap:.1e} of it apart",
            gap <= BF16_STEP and preloaded[-1] < preloaded[0],
        )
        self.race("GPT-2 training step", rounds=3, calls=3, target=GPT2_SPEEDUP)

    def gpt2_share(self) -> None:
        served_ms, other_ms = self.preloaded.ask("profile_gpt2")
        share = served_ms / (served_ms + other_ms)
        self.judge(f"GPT-2 GEMM time: {served_ms:.2f} ms served, {other_ms:.2f} ms not, {share:.1%}", share >= 0.95)

    def llama(self) -> None:
        for phase, sequences, tokens, calls in [("prefill", 1, 2048, 3), ("decode", 1, 1, 10), ("decode", 16, 1, 10)]:
            for mode in ["eager", "graph"]:
                name = f"Llama {phase}, {sequences} x {tokens} tokens, {mode}"
                plain, preloaded = self.ask_both("run_llama", sequences, tokens, mode)
                gap = max(abs(theirs - ours) for theirs, ours in zip(plain, preloaded, strict=True))
                if not gap <= 16 * BF16_STEP * max(map(abs, plain)):
                    self.judge(f"{name}: logits differ by {gap:.3g}, of at most {max(map(abs, plain)):.3g}", False)
                self.race(name, rounds=7, calls=calls, target=1 - NOISE)

    def close(self) -> None:
        for worker in self.plain, self.preloaded:
            worker.process.communicate()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", choices=["gpt2", "llama"])
    add_preload_option(parser)
    options = parser.parse_args()

    comparison = Comparison(options.preload)
    subprocess.run(["jitgemm", "tune", *(FOLDER / f"{model}.csv" for model in options.models)], check=True)
    if "gpt2" in options.models:
        comparison.gpt2()
    if "llama" in options.models:
        comparison.llama()
    if "gpt2" in options.models:
        comparison.gpt2_share()  # last, since the profiler leaves launches slower
    comparison.close()
    return int(comparison.misses > 0)


if __name__ == "__main__":
    sys.exit(main())
