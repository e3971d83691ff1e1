"""Races one fusion with torch.compile against jitgemm's."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from binding import Runtime
from fusions import DEVICE, Fusion
from torch import Tensor
from turns import Call, difference, record_turns, time_calls_us

ROTATION_BYTES = 128 << 20
WORKSPACE_BYTES = 256 << 20


class Result(NamedTuple):
    times_us: list[tuple[float, float]]  # of one call, PyTorch's and jitgemm's, in each run
    check: str  # "ok", or how the outputs differ


class Race:
    """Making one compiles and autotunes PyTorch's side. All work is on a stream of its own."""

    def __init__(self, fusion: Fusion, m: int, library: str) -> None:
        torch.manual_seed(0)
        torch.cuda.set_stream(torch.cuda.Stream())
        self.fusion = fusion
        self.sets = [fusion.make_operands(m)]
        set_bytes = sum(tensor.nbytes for tensor in [*fusion.arguments(self.sets[0]), self.sets[0].output])
        self.sets += [fusion.make_operands(m) for _ in range(ROTATION_BYTES // set_bytes)]

        runtime = Runtime(library, torch.empty(WORKSPACE_BYTES, dtype=torch.uint8, device=DEVICE))
        stream = torch.cuda.current_stream().cuda_stream
        self.our_calls = [runtime.bind(fusion.program, tensors, stream) for tensors in self.sets]

        # Inductor's own graphs would copy the inputs, and cannot be replayed inside a capture.
        self.compiled = torch.compile(fusion.function, mode="max-autotune-no-cudagraphs", fullgraph=True, dynamic=False)
        self.their_results: dict[int, Sequence[Tensor]] = {}  # kept, so that PyTorch's outputs rotate too
        self.warm_up(self.call_pytorch)

    def call_pytorch(self, index: int) -> None:
        self.their_results[index] = self.compiled(*self.fusion.arguments(self.sets[index]))

    def call_jitgemm(self, index: int) -> None:
        self.our_calls[index]()

    def warm_up(self, call: Call) -> None:
        """Neither side may compile or tune during a capture."""
        for index in [*range(len(self.sets))] * 2:
            call(index)
        torch.cuda.synchronize()

    def run(self, runs: int) -> Result:
        """It needs the GPU to itself. What is compared is what the timed calls wrote."""
        self.warm_up(self.call_jitgemm)
        turns = record_turns([self.call_pytorch, self.call_jitgemm], len(self.sets))
        for tensors in self.sets:
            for result in self.fusion.results(tensors):
                result.copy_(torch.zeros(result.shape, device=DEVICE))
        times_us = [time_calls_us(turns) for _ in range(runs)]
        faults = (
            difference(theirs, ours)
            for index, tensors in enumerate(self.sets)
            for theirs, ours in zip(self.their_results[index], self.fusion.results(tensors), strict=True)
        )
        return Result([(theirs, ours) for theirs, ours in times_us], next(filter(None, faults), "ok"))
