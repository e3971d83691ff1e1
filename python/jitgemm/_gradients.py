"""The backward passes of matmul and linear.

Their products are jitgemm's. A fused forward pass keeps no accumulator, so the backward pass of an epilogue computes
the product again.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from jitgemm._derivatives import pull_back, pull_back_activation
from jitgemm._dispatch import DIRECT, call_operator, route
from jitgemm._engine import LINEAR, MATMUL, Arrays, Function
from jitgemm._specs import Packing
from jitgemm._tensors import EAGER
from jitgemm._types import FP8, name_of


def _run(function: Function, tensors: Arrays, options: tuple[object, ...]) -> Tensor:
    return (EAGER.execute if route(tensors) is DIRECT else call_operator)(function, tensors, options)[0]


def _product(a: Tensor, b: Tensor, dtype: str | None = None) -> Tensor:
    return _run(MATMUL, (a, b), (None, dtype))


def _rows(tensor: Tensor) -> Tensor:
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


def save_matmul(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    a, b, operands, ctx.epilogue, _ = inputs
    ctx.save_for_backward(a, b, *operands)


def matmul(ctx: Any, gradients: list[Tensor]) -> tuple[Any, ...]:
    a, b, *operands = ctx.saved_tensors
    needs_a, needs_b = ctx.needs_input_grad[:2]
    if (needs_a or needs_b) and name_of(a.dtype) in FP8:
        raise NotImplementedError("matmul has no gradient for an a or b of fp8")
    gradient, of_operands = gradients[0], []
    if ctx.epilogue:
        inputs = {"acc": _product(a, b, "float64" if a.dtype is torch.float64 else "float32")}
        inputs |= {f"x{index}": operand for index, operand in enumerate(operands)}
        gradient, *of_operands = pull_back(ctx.epilogue, inputs, gradients)

    gradient = gradient.to(a.dtype)
    gradient = gradient.unsqueeze(-1) if b.ndim == 1 else gradient
    gradient = gradient.unsqueeze(-2) if a.ndim == 1 else gradient
    left, right = a.unsqueeze(0) if a.ndim == 1 else a, b.unsqueeze(1) if b.ndim == 1 else b
    of_a = of_b = None
    if needs_a:
        of_a = _product(gradient, right.mT).sum_to_size(left.shape).reshape(a.shape)
    if needs_b:
        of_b = _product(_rows(left).mT, _rows(gradient)) if right.ndim == 2 else _product(left.mT, gradient)
        of_b = of_b.sum_to_size(right.shape).reshape(b.shape)
    return of_a, of_b, of_operands, None, None


def save_linear(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    x, weight, bias, residual, ctx.activation, ctx.is_gated, ctx.packing = inputs
    ctx.residual_shape = None if residual is None else residual.shape
    ctx.save_for_backward(x, weight, bias)


def linear(ctx: Any, gradient: Tensor) -> tuple[object, ...]:
    x, weight, bias = ctx.saved_tensors
    needs_x, needs_weight, needs_bias, needs_residual = ctx.needs_input_grad[:4]
    of_residual = gradient.sum_to_size(ctx.residual_shape) if needs_residual else None
    if ctx.activation or ctx.is_gated:
        before = _run(LINEAR, (x, weight, bias, None), (None, False, ctx.packing))
        gradient = pull_back_activation(ctx.activation, ctx.is_gated, before, gradient)

    of_bias = _rows(gradient).sum(0, dtype=bias.dtype if bias.dtype is torch.float32 else None) if needs_bias else None
    gradient = gradient.to(x.dtype)
    if needs_x and ctx.packing:  # only a product can read packed weights
        identity = torch.eye(Packing.parse(ctx.packing).shape[-1], dtype=x.dtype, device=x.device)
        weight = _run(LINEAR, (identity, weight, None, None), (None, False, ctx.packing)).mT
    of_x = _product(gradient, weight) if needs_x else None
    of_weight = _product(_rows(gradient).mT, _rows(x)) if needs_weight else None
    return of_x, of_weight, of_bias, of_residual, None, None, None


class _Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Arrays:
        a, b, *operands, options = arguments
        save_matmul(ctx, (a, b, operands, *options), None)
        return EAGER.execute(MATMUL, arguments[:-1], options)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[object, ...]:
        of_a, of_b, of_operands, _, _ = matmul(ctx, list(gradients))
        return of_a, of_b, *of_operands, None


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Arrays:
        tensors, options = arguments[:-1], arguments[-1]
        save_linear(ctx, tensors + options, None)
        return EAGER.execute(LINEAR, tensors, options)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[object, ...]:
        return linear(ctx, gradient)[:5]


# For calls that skip the dispatcher. Each takes a function's tensors, and then its options as one tuple. The base
# class's `apply` is passed over, since it only adds what functorch needs.
RECORDERS: dict[str, Callable[..., Arrays]] = {
    function.name: super(torch.autograd.Function, recorder).apply
    for function, recorder in ((MATMUL, _Matmul), (LINEAR, _Linear))
}
