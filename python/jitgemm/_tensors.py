"""The engine's library for PyTorch's tensors, below autograd and the dispatcher."""

import threading

import torch
from torch import Tensor

from jitgemm import _engine, _native, _runtime
from jitgemm._engine import Arrays, Function, Plan
from jitgemm._specs import Shape
from jitgemm._types import TYPES

DTYPES = {name: getattr(torch, name) for name in TYPES}
_FLOAT32 = torch.float32
_fp32_precision = torch._C._get_fp32_precision_getter  # what torch.backends reads, several times faster
_is_deterministic = torch._C._get_deterministic_algorithms


class Tensors:
    """Allocates each call's workspace, which is what a graph's memory pool needs."""

    def export(self, function: Function, arrays: Arrays) -> tuple[object, ...]:
        return arrays

    def math(self, first: Tensor) -> str:
        is_tf32 = first.dtype is _FLOAT32 and _fp32_precision("cuda", "matmul") == "tf32"
        return "MATH_TF32" if is_tf32 else "MATH_DEFAULT"

    def empty(self, like: Tensor, shape: Shape, dtype: str) -> Tensor:
        return like.new_empty(shape, dtype=DTYPES[dtype])

    def copy(self, array: Tensor, shape: Shape) -> Tensor:
        return array.expand(shape).contiguous()

    def workspace(self, plan: Plan, first: Tensor, stream: int) -> Tensor:
        # Unlike torch.empty, a storage is not filled in deterministic mode.
        storage = torch.UntypedStorage(plan.workspace_bytes, device=first.device)
        return first.new_empty((0,), dtype=torch.uint8).set_(storage)

    def launch(self, plan: Plan, first: Tensor, handles: tuple[object, ...], results: Arrays) -> None:
        stream = _native.current_stream(first)
        workspace = self.workspace(plan, first, stream)
        runtime = _runtime.runtimes[_is_deterministic()]
        if _runtime.preparations:
            _runtime.prepare(plan.call, plan.products, runtime, stream, workspace, handles + results)
        _native.launch(plan.call, runtime, stream, workspace, handles + results)


class _Workspaces(threading.local):
    """Two threads' kernels can alternate on one stream, so each thread has its own."""

    def __init__(self) -> None:
        self.by_stream: dict[tuple[int, int], Tensor] = {}


class EagerTensors(Tensors):
    """Keeps a workspace for the streams that a thread used last, which saves each call an allocation."""

    _MAX_STREAMS = 8

    def __init__(self) -> None:
        self.kept = _Workspaces()
        self.shortcuts: dict[object, tuple[_native.Call, Shape, torch.dtype | None, int]] = {}

    def workspace(self, plan: Plan, first: Tensor, stream: int) -> Tensor:
        if plan.workspace_bytes > _engine.WORKSPACE_BYTES or _native.is_capturing(stream):
            return super().workspace(plan, first, stream)
        kept = self.kept.by_stream
        workspace = kept.get((plan.device, stream))
        if workspace is None:
            if len(kept) == self._MAX_STREAMS:
                del kept[next(iter(kept))]
            workspace = kept[plan.device, stream] = super().workspace(plan, first, stream)
        return workspace

    def execute(self, function: Function, tensors: Arrays, options: tuple[object, ...]) -> Arrays:
        """As the engine's. The usual call, with one result, takes the fewest steps."""
        first, key = tensors[0], None
        try:
            key = (function.name, options, _native.signature(tensors), first.dtype is _FLOAT32 and self.math(first))
            call, sizes, other_dtype, device = self.shortcuts[key]
            stream = _native.current_stream(first)
            workspace = self.kept.by_stream[device, stream]
        except (KeyError, RuntimeError):  # the engine tells what is wrong
            workspace = None
        if workspace is None or _runtime.preparations or _native.is_capturing(stream):
            return self._execute_and_remember(function, tensors, options, key)
        # PyTorch parses loose sizes faster than a tuple, and a call without a keyword faster still.
        result = first.new_empty(*sizes, dtype=other_dtype) if other_dtype else first.new_empty(*sizes)
        _native.launch(call, _runtime.runtimes[_is_deterministic()], stream, workspace, (*tensors, result))
        return (result,)

    def _execute_and_remember(
        self, function: Function, tensors: Arrays, options: tuple[object, ...], key: object
    ) -> Arrays:
        results, first = _engine.execute(self, function, tensors, options), tensors[0]
        plan = _engine.find_plan(function, tensors, options, self.math(first))
        is_usual = len(results) == 1 and results[0].ndim > 0
        if is_usual and isinstance(plan, Plan) and plan.workspace_bytes == _engine.WORKSPACE_BYTES:
            other_dtype = None if results[0].dtype is first.dtype else results[0].dtype
            _engine.remember(self.shortcuts, key, (plan.call, plan.results[0].shape, other_dtype, plan.device))
        return results


def pack(call: "_native.Call", tensors: tuple[Tensor, ...]) -> None:
    """Waits, so that the packed weights are ready for any stream."""
    _native.launch_and_wait(call, _runtime.runtimes[False], _native.current_stream(tensors[0]), None, tensors)


IN_OPERATORS = Tensors()
EAGER = EagerTensors()
