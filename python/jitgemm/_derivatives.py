"""The gradients of epilogue programs and of activations, by PyTorch's operations."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from jitgemm import _programs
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


def pull_back(text: str, inputs: dict[str, Tensor], gradients: Sequence[Tensor]) -> list[Tensor]:
    """The gradients of the program's inputs, from those of its results."""
    results, pull = torch.func.vjp(lambda *ts: _evaluate(text, dict(zip(inputs, ts, strict=True))), *inputs.values())
    return list(pull([gradient.to(result.dtype) for gradient, result in zip(gradients, results, strict=True)]))


def _silu_gradient(gradient: Tensor, x: Tensor) -> Tensor:
    """PyTorch's kernel has no derivative of its own."""
    return gradient * _silu_slope(x) if torch.is_grad_enabled() else torch.ops.aten.silu_backward(gradient, x)


# The activations that have one kernel for their gradient. It takes that of the result, and the argument.
_ACTIVATION_GRADIENTS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "relu": lambda gradient, x: torch.ops.aten.threshold_backward(gradient, x, 0),
    "silu": _silu_gradient,
    "gelu": torch.ops.aten.gelu_backward,
    "gelu_tanh": lambda gradient, x: torch.ops.aten.gelu_backward(gradient, x, approximate="tanh"),
}


def pull_back_activation(activation: str | None, is_gated: bool, before: Tensor, gradient: Tensor) -> Tensor:
    """The gradient of a layer's sums, which with a gate are the gate's and then the up projection's."""
    if activation not in _ACTIVATION_GRADIENTS:
        before = before.to(torch.promote_types(before.dtype, torch.float32))
        inputs = dict(zip(("x", "up"), before.tensor_split(2, dim=-1), strict=True)) if is_gated else {"x": before}
        return torch.cat(pull_back(_programs.activation_text(activation, is_gated), inputs, [gradient]), dim=-1)
    gradient = gradient.to(before.dtype)
    if not is_gated:
        return _ACTIVATION_GRADIENTS[activation](gradient, before)
    gate, up = before.tensor_split(2, dim=-1)
    return torch.cat(
        [_ACTIVATION_GRADIENTS[activation](gradient * up, gate), gradient * _FUNCTIONS[activation](gate)], -1
    )
