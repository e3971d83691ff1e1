"""Times contenders in CUDA graphs that take turns, by the method of docs/performance.md, and compares outputs."""

import math
import statistics
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

TURN_US = 1500
ROUNDS = 7

Call = Callable[[int], None]  # queues one call, on the set of operands with that index


class Turn:
    """A CUDA graph of whole rotations. The current stream must not be the default one."""

    def __init__(self, call: Call, sets: int, least_calls: float) -> None:
        self.calls = sets * math.ceil(least_calls / sets)
        self.graph = torch.cuda.CUDAGraph()
        self.graph.capture_begin(capture_error_mode="relaxed")  # torch.cuda.graph would free all cached memory first
        try:
            for index in range(self.calls):
                call(index % sets)
        finally:
            self.graph.capture_end()


def time_calls_us(turns: list[Turn]) -> list[float]:
    """The median time of a call in each turn. The turns alternate with no pause, after one that warms up."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(ROUNDS * len(turns) + 1)]
    turns[-1].graph.replay()
    events[0].record()
    for turn, end in zip(turns * ROUNDS, events[1:], strict=True):
        turn.graph.replay()
        end.record()
    events[-1].synchronize()
    turns_us = [1e3 * start.elapsed_time(end) for start, end in pairwise(events)]
    return [statistics.median(turns_us[index :: len(turns)]) / turn.calls for index, turn in enumerate(turns)]


def record_turns(contenders: list[Call], sets: int) -> list[Turn]:
    """A turn for each contender that lasts at least TURN_US."""
    turns = [Turn(call, sets, 1) for call in contenders]
    while True:
        times_us = time_calls_us(turns)
        if all(turn.calls * time_us >= TURN_US for turn, time_us in zip(turns, times_us, strict=True)):
            return turns
        turns = [Turn(call, sets, 1.15 * TURN_US / time_us) for call, time_us in zip(contenders, times_us, strict=True)]


def difference(theirs: Tensor, ours: Tensor, roundings: int = 1) -> str | None:
    """Says how two outputs differ, if so many roundings to bf16 on PyTorch's side cannot explain it."""
    step = roundings * max(torch.finfo(ours.dtype).eps, torch.finfo(torch.bfloat16).eps)
    expected = theirs.float()
    errors = (ours.float() - expected).abs()
    typical = float(errors.norm() / expected.norm())
    worst = float(errors.max() / expected.abs().max())
    if typical <= step and worst <= 4 * step:
        return None
    return f"the {ours.dtype} outputs differ by {typical:.2g} of their RMS, and up to {worst:.2g} of their largest"
