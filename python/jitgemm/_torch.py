"""Calls on PyTorch's tensors."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.compiler import is_compiling

import jitgemm.operators  # noqa: F401
from jitgemm import _dlpack, _engine, _gradients, _into, _tensors
from jitgemm._dispatch import DIRECT, OPERATOR, RECORDED, call_operator, route
from jitgemm._engine import Array, Arrays, Function
from jitgemm._trace_cache import trace_once
from jitgemm._tracing import Traced, trace_function

_CAST_BY_AUTOCAST = ("a", "b", "x", "weight", "bias", "gate_up", "down", "gate_up_bias", "down_bias")
_is_autocasting = torch._C._is_any_autocast_enabled


def compute_dtype(tensor: Tensor) -> torch.dtype:
    """The type that autocast has a product take the tensor in."""
    if not _is_autocasting():
        return tensor.dtype
    device = tensor.device.type
    if tensor.dtype in (torch.float32, torch.float16, torch.bfloat16) and device != "meta":
        return torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else tensor.dtype
    return tensor.dtype


def _are_tensors(arrays: Arrays) -> bool:
    return all(array is None or isinstance(array, Tensor) for array in arrays)


def _autocast(function: Function, tensors: Arrays) -> Arrays:
    cast = list(tensors)
    for slot, name in enumerate(function.arrays):
        tensor = tensors[slot]
        is_cast = tensor is not None and name in _CAST_BY_AUTOCAST and function.name != "scaled_mm"
        if is_cast and compute_dtype(tensor) is not tensor.dtype:
            cast[slot] = tensor.to(compute_dtype(tensor))
    return tuple(cast)


def call(function: Function, arrays: Arrays, options: tuple[object, ...]) -> Arrays:
    found = route(arrays)
    if found is OPERATOR and not _are_tensors(arrays):
        return _dlpack.call(function, arrays, options)
    if found is OPERATOR or _is_autocasting():
        arrays = _autocast(function, arrays)
    if found is DIRECT:
        return _tensors.EAGER.execute(function, arrays, options)
    if found is RECORDED and function.name in _gradients.RECORDERS:
        return _gradients.RECORDERS[function.name](*arrays, options)
    return call_operator(function, arrays, options)


def matmul_into(out: Array, arrays: Arrays, options: tuple[object, ...]) -> None:
    """As with torch.matmul, autocast leaves such a call alone."""
    if route((*arrays, out)) is DIRECT:
        _into.matmul_into(_tensors.EAGER, out, out, arrays, options)
        torch.autograd.graph.increment_version(out)
    elif not _are_tensors((*arrays, out)):
        _dlpack.matmul_into(out, arrays, options)
    else:
        (result,) = call_operator(_engine.MATMUL, arrays, options)
        if (result.shape, result.dtype) != (out.shape, out.dtype):
            raise ValueError(
                f"out is {list(out.shape)} of {out.dtype}, but the call gives {list(result.shape)} of {result.dtype}"
            )
        out.copy_(result)


def trace(function: Callable[..., object], names: tuple[str, ...], role: str) -> Traced:
    """torch.compile follows the tracing itself, and so notices when what the function reads has changed."""
    if is_compiling():
        from torch.fx.experimental.symbolic_shapes import guard_scalar  # slow to import, and a compiler has it already

        return trace_function(function, names, role, guard_scalar)
    return trace_once(function, names, role)
