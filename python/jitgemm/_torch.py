"""Calls on PyTorch's tensors.

A call goes through its operator whenever any part of PyTorch has a say in it. Otherwise it skips the dispatcher, whose
round trip through Python would cost more than the launch.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

import jitgemm.operators  # noqa: F401
from jitgemm import _dlpack, _engine, _into, _tensors
from jitgemm._engine import Array, Arrays, Function
from jitgemm._trace_cache import trace_once
from jitgemm._tracing import Traced, trace_function

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_CAST_BY_AUTOCAST = ("a", "b", "x", "weight", "bias", "gate_up", "down", "gate_up_bias", "down_bias")
_C = torch._C


def _needs_no_dispatch(tensors: Arrays) -> bool:
    if (
        is_compiling()
        or _C._is_any_autocast_enabled()
        or _C._len_torch_dispatch_stack()
        or _C._is_torch_function_mode_enabled()
        or _C._are_functorch_transforms_active()
        or _C._is_tracing()
        or forward_ad._current_level >= 0
    ):
        return False
    records = _C.is_grad_enabled()
    for tensor in tensors:
        if tensor is not None and (
            type(tensor) not in _PLAIN_TYPES or (records and tensor.requires_grad) or tensor.is_neg()
        ):
            return False
    return not tensors[0].is_meta


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type that autocast has a product take the tensor in."""
    device = tensor.device.type
    if tensor.dtype in (torch.float32, torch.float16, torch.bfloat16) and device != "meta":
        return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype
    return tensor.dtype


def _call_operator(function: Function, tensors: Arrays, options: tuple[object, ...]) -> Arrays:
    if forward_ad._current_level >= 0:
        raise NotImplementedError(f"jitgemm.{function.name} has no forward-mode derivative")
    operator = getattr(torch.ops.jitgemm, function.name).default
    if function.name == "matmul":
        return tuple(operator(tensors[0], tensors[1], list(tensors[2:]), *options))
    return (operator(*tensors, *options),)


def _are_tensors(arrays: Arrays) -> bool:
    return all(array is None or isinstance(array, Tensor) for array in arrays)


def call(function: Function, arrays: Arrays, options: tuple[object, ...]) -> Arrays:
    if _needs_no_dispatch(arrays):
        return _tensors.EAGER.execute(function, arrays, options)
    if not _are_tensors(arrays):
        return _dlpack.call(function, arrays, options)
    tensors = list(arrays)
    for slot, name in enumerate(function.arrays):
        tensor = tensors[slot]
        is_cast = tensor is not None and name in _CAST_BY_AUTOCAST and function.name != "scaled_mm"
        if is_cast and compute_dtype(tensor) is not tensor.dtype:
            tensors[slot] = tensor.to(compute_dtype(tensor))
    return _call_operator(function, tuple(tensors), options)


def matmul_into(out: Array, arrays: Arrays, options: tuple[object, ...]) -> None:
    """As with torch.matmul, autocast leaves such a call alone."""
    if _needs_no_dispatch((*arrays, out)):
        _into.matmul_into(_tensors.EAGER, out, out, arrays, options)
        torch.autograd.graph.increment_version(out)
    elif not _are_tensors((*arrays, out)):
        _dlpack.matmul_into(out, arrays, options)
    else:
        (result,) = _call_operator(_engine.MATMUL, arrays, options)
        if (result.shape, result.dtype) != (out.shape, out.dtype):
            raise ValueError(
                f"out is {list(out.shape)} of {out.dtype}, but the call gives {list(result.shape)} of {result.dtype}"
            )
        out.copy_(result)


def behind_zero(offsets: Array) -> Array:
    return torch.nn.functional.pad(offsets, (1, 0)) if isinstance(offsets, Tensor) else _dlpack.behind_zero(offsets)


def trace(function: Callable[..., object], names: tuple[str, ...], role: str) -> Traced:
    """torch.compile follows the tracing itself, and so notices when what the function reads has changed."""
    if is_compiling():
        from torch.fx.experimental.symbolic_shapes import guard_scalar  # slow to import, and a compiler has it already

        return trace_function(function, names, role, guard_scalar)
    return trace_once(function, names, role)
