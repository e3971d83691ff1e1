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


def main() -> int:
    verdicts, layer = Verdicts(), torch.nn.Linear(1024, 1024, device="cuda", dtype=torch.bfloat16)
    x = torch.randn(1, 16, 1024, device="cuda", dtype=torch.bfloat16)
    cases = {"without a bias": (None, False), "with a bias": (layer.bias, False), "with gradients": (layer.bias, True)}
    for name, (bias, records) in cases.items():
        torch.set_grad_enabled(records)
        with jitgemm.preparing():
            jitgemm.linear(x, layer.weight, bias)
        functions = (torch.nn.functional.linear, jitgemm.linear)
        theirs, ours = (partial(host_us, function, x, layer.weight, bias) for function in functions)
        theirs_us, ours_us = race(theirs, ours, ROUNDS)
        verdicts.judge(f"linear {name}: {ours_us:.2f} us, PyTorch's {theirs_us:.2f} us", ours_us <= theirs_us)
    return bool(verdicts.misses)


if __name__ == "__main__":
    sys.exit(main())
