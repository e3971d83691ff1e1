"""The backward passes of the operators matmul and linear.

Their products are jitgemm's. A fused forward pass keeps no accumulator, so the backward pass of an epilogue computes
the product again, and differentiates the program as PyTorch's operations.
"""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from jitgemm import _programs
from jitgemm._specs import Packing
from jitgemm._tracing import CASTS
from jitgemm._types import FP8, name_of


def _rounding(dtype: torch.dtype) -> Callable[[Tensor], Tensor]:
    """The gradient passes unrounded. Only fp8 saturates."""
    limit = torch.finfo(dtype).max if name_of(dtype) in FP8 else math.inf
    return lambda x: x + (x.clamp(-limit, limit).to(dtype).to(x.dtype) - x).detach()


def _slope(backward: Callable[..., Tensor], **keywords: str) -> Callable[[Tensor], Tensor]:
    return lambda x: backward(torch.ones_like(x), x, **keywords)


def _silu_slope(x: Tensor) -> Tensor:
    return torch.sigmoid(x) * (1 + x * torch.sigmoid(-x))


_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **{name: getattr(torch, name) for name in ("abs", "square", "sqrt", "rsqrt", "exp", "log", "tanh", "sigmoid")},
    **{name: _rounding(getattr(torch, dtype)) for dtype, name in CASTS.items()},
    "min": torch.minimum,
    "max": torch.maximum,
    "fma": lambda a, b, c: a * b + c,
    "select": lambda condition, a, b: torch.where(condition != 0, a, b),
    "relu": functional.relu,
    "silu": functional.silu,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "dsilu": _silu_slope,
    "dgelu": _slope(torch.ops.aten.gelu_backward),
    "dgelu_tanh": _slope(torch.ops.aten.gelu_backward, approximate="tanh"),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}


def _evaluate(text: str, inputs: dict[str, Tensor]) -> list[Tensor]:
    """The program's results. The first input has their shape, and the type that all is computed in."""
    first = next(iter(inputs.values()))
    values = {name: tensor.to(first.dtype) for name, tensor in inputs.items()}

    def value_of(node: ast.expr) -> Tensor:
        match node:
            case ast.Name("inf"):
                return first.new_full((), math.inf)
            case ast.Name(name):
                return values[name]
            case ast.Constant(int(number) | float(number)):
                return first.new_full((), number)
            case ast.UnaryOp(ast.USub(), argument):
                return -value_of(argument)
            case ast.BinOp(left, kind, right) | ast.Compare(left, [kind], [right]):
                return _OPERATORS[type(kind)](value_of(left), value_of(right)).to(first.dtype)
            case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(value_of, arguments))
        raise NotImplementedError(f"the epilogue's {ast.unparse(node)} has no gradient")

    program = _programs.parse(text)
    for assignment in program.assignments:
        values[ast.unparse(assignment.targets[0])] = value_of(assignment.value)
    matrices = [value_of(result.value).expand_as(first) for result in program.results]
    return [
        (matrix.abs().amax() if matrix.numel() else matrix.sum()) if result.is_amax else matrix
        for result, matrix in zip(program.results, matrices, strict=True)
    ]


def _pull_back(text: str, inputs: dict[str, Tensor], gradients: Sequence[Tensor]) -> list[Tensor]:
    """The gradients of the program's inputs, from those of its results."""
    results, pull = torch.func.vjp(lambda *ts: _evaluate(text, dict(zip(inputs, ts, strict=True))), *inputs.values())
    return list(pull([gradient.to(result.dtype) for gradient, result in zip(gradients, results, strict=True)]))


def _product(a: Tensor, b: Tensor, dtype: str | None = None) -> Tensor:
    return torch.ops.jitgemm.matmul(a, b, [], None, dtype)[0]


def _rows(tensor: Tensor) -> Tensor:
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


def save_matmul(ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
    a, b, operands, ctx.epilogue, _ = inputs
    ctx.save_for_backward(a, b, *operands)


def matmul(ctx: Any, gradients: list[Tensor]) -> tuple[object, ...]:
    a, b, *operands = ctx.saved_tensors
    needs_a, needs_b = ctx.needs_input_grad[:2]
    if (needs_a or needs_b) and name_of(a.dtype) in FP8:
        raise NotImplementedError("matmul has no gradient for an a or b of fp8")
    gradient, of_operands = gradients[0], []
    if ctx.epilogue:
        inputs = {"acc": _product(a, b, "float64" if a.dtype is torch.float64 else "float32")}
        inputs |= {f"x{index}": operand for index, operand in enumerate(operands)}
        gradient, *of_operands = _pull_back(ctx.epilogue, inputs, gradients)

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
        before = torch.ops.jitgemm.linear(x, weight, bias, None, None, False, ctx.packing)
        before = before.to(torch.promote_types(x.dtype, torch.float32))
        inputs = dict(zip(("x", "up"), before.tensor_split(2, dim=-1), strict=True)) if ctx.is_gated else {"x": before}
        text = _programs.activation_text(ctx.activation, ctx.is_gated)
        gradient = torch.cat(_pull_back(text, inputs, [gradient]), dim=-1)

    of_bias = _rows(gradient).sum(0, dtype=bias.dtype if bias.dtype is torch.float32 else None) if needs_bias else None
    gradient = gradient.to(x.dtype)
    if needs_x and ctx.packing:  # only a product can read packed weights
        identity = torch.eye(Packing.parse(ctx.packing).shape[-1], dtype=x.dtype, device=x.device)
        weight = torch.ops.jitgemm.linear(identity, weight, None, None, None, False, ctx.packing).mT
    of_x = _product(gradient, weight) if needs_x else None
    of_weight = _product(_rows(gradient).mT, _rows(x)) if needs_weight else None
    return of_x, of_weight, of_bias, of_residual, None, None, None
