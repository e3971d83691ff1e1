"""Registers the functions as the operators torch.ops.jitgemm.*.

The first call with a tensor imports this module. Import it yourself to load an exported program that uses them.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from jitgemm import _engine, _gradients, _tensors
from jitgemm._engine import GROUPED_MM, LINEAR, MATMUL, MOE, SCALED_MM, Arrays, Function
from jitgemm._specs import Spec
from jitgemm._types import name_of

__all__: list[str] = []

# The tensors, and then the options, of each function.
_SCHEMAS = {
    MATMUL: "(Tensor a, Tensor b, Tensor[] operands, str? epilogue, str? out_dtypes) -> Tensor[]",
    LINEAR: "(Tensor x, Tensor weight, Tensor? bias, Tensor? residual, str? activation, bool gated, str? packing) "
    "-> Tensor",
    SCALED_MM: "(Tensor a, Tensor b, Tensor scale_a, Tensor scale_b, Tensor? bias, str? out_dtype) -> Tensor",
    GROUPED_MM: "(Tensor a, Tensor b, Tensor offs, str? packing) -> Tensor",
    MOE: "(Tensor x, Tensor gate_up, Tensor down, Tensor expert_ids, Tensor expert_weights, Tensor? gate_up_bias, "
    "Tensor? down_bias, str? activation, str? gate_up_packing, str? down_packing) -> Tensor",
}
_library = torch.library.Library("jitgemm", "DEF")


def _run(function: Function, tensors: Arrays, options: tuple[object, ...]) -> Sequence[Tensor]:
    return _engine.execute(_tensors.IN_OPERATORS, function, tensors, options)


def _run_fake(function: Function, tensors: Arrays, options: tuple[object, ...]) -> Sequence[Tensor]:
    specs = [
        None if tensor is None else Spec(function.array_name(slot), tuple(tensor.shape), name_of(tensor.dtype))
        for slot, tensor in enumerate(tensors)
    ]
    results = function.check(*specs, **dict(zip(function.options, options, strict=True)))
    return [_tensors.IN_OPERATORS.empty(tensors[0], *result) for result in results]


def _kernel(function: Function, run: Callable[..., Sequence[Tensor]]) -> Callable[..., object]:
    def kernel(*arguments: Any) -> object:
        tensors, options = arguments[: -len(function.options)], arguments[-len(function.options) :]
        if function is MATMUL:
            return list(run(function, (*tensors[:2], *tensors[2]), options))
        return run(function, tensors, options)[0]

    return kernel


def _refusal(function: Function) -> Callable[..., NoReturn]:
    """Without it, PyTorch would only warn, and go on with wrong gradients."""

    def backward(*_: object) -> NoReturn:
        raise NotImplementedError(f"jitgemm.{function.name} has no gradient: call it under torch.no_grad()")

    return backward


def _register(function: Function) -> None:
    name = f"jitgemm::{function.name}"
    _library.define(function.name + _SCHEMAS[function], tags=[torch.Tag.pt2_compliant_tag])
    # For every device, so that a tensor on the wrong one gets a message that names it.
    _library.impl(function.name, _kernel(function, _run), "CompositeExplicitAutograd")
    torch.library.register_fake(name, _kernel(function, _run_fake), lib=_library)
    backward, save = {
        MATMUL: (_gradients.matmul, _gradients.save_matmul),
        LINEAR: (_gradients.linear, _gradients.save_linear),
    }.get(function, (_refusal(function), None))
    torch.library.register_autograd(name, backward, setup_context=save, lib=_library)


for _function in _SCHEMAS:
    _register(_function)
