"""The host's time for an eager jitgemm.linear, beside that for torch.nn.functional.linear."""

import sys
import time
from collections.abc import Callable
from functools import partial

import torch
from targets import Verdicts, race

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
        theirs, ours = (partial(host_us, f, *arguments) for f in (torch.nn.functional.linear, jitgemm.linear))
        theirs_us, ours_us = race(theirs, ours, ROUNDS)
        verdicts.judge(f"linear {name} a bias: {ours_us:.2f} us, PyTorch's {theirs_us:.2f} us", ours_us <= theirs_us)
    return bool(verdicts.misses)


if __name__ == "__main__":
    sys.exit(main())
