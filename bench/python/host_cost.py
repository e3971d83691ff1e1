"""The host's time for an eager jitgemm.linear, beside that for torch.nn.functional.linear."""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from targets import Verdicts

import jitgemm

CALLS = 200  # too few to fill the GPU's queue, which would make the host wait
ROUNDS = 31


def host_us(function: Callable[..., object], *arguments: object) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(CALLS):
        function(*arguments)
    return (time.perf_counter() - start) * 1e6 / CALLS


@torch.no_grad()
def main() -> int:
    verdicts, layer = Verdicts(), torch.nn.Linear(1024, 1024, device="cuda", dtype=torch.bfloat16)
    x = torch.randn(1, 16, 1024, device="cuda", dtype=torch.bfloat16)
    for name, arguments in {"without": (x, layer.weight), "with": (x, layer.weight, layer.bias)}.items():
        with jitgemm.preparing():
            jitgemm.linear(*arguments)
        rounds = [[host_us(f, *arguments) for f in (jitgemm.linear, torch.nn.functional.linear)] for _ in range(ROUNDS)]
        ours_us, theirs_us = (statistics.median(times) for times in zip(*rounds, strict=True))
        verdicts.judge(f"linear {name} a bias: {ours_us:.2f} us, PyTorch's {theirs_us:.2f} us", ours_us <= theirs_us)
    return bool(verdicts.misses)


if __name__ == "__main__":
    sys.exit(main())
