"""What an epilogue computes with, beside Python's arithmetic and comparisons.

Each function but `amax` means what PyTorch's of that name does. Those are also methods of a value, and PyTorch's own
functions lead to them. docs/epilogues.md has their errors.
"""

import builtins
from collections.abc import Callable
from typing import TypeVar

from jitgemm._tracing import FUNCTIONS, Amax, Operand, Value, call, infix

__all__ = [
    "Value",
    "abs",
    "add",
    "addcmul",
    "amax",
    "clamp",
    "clip",
    "div",
    "exp",
    "gelu",
    "gelu_backward",
    "leaky_relu",
    "log",
    "maximum",
    "minimum",
    "mul",
    "neg",
    "pow",
    "reciprocal",
    "relu",
    "rsqrt",
    "sigmoid",
    "silu",
    "silu_backward",
    "sqrt",
    "square",
    "sub",
    "tanh",
    "where",
]

_Function = TypeVar("_Function", bound=Callable[..., Value])


def _method(function: _Function) -> _Function:
    FUNCTIONS[function.__name__] = function
    return function


def _placed(x: Value, result: Value, inplace: bool) -> Value:
    return x.become(result) if inplace else result


def _gelu_name(approximate: str) -> str:
    if approximate not in ("none", "tanh"):
        raise ValueError(f"approximate is {approximate!r}: use 'none' or 'tanh'")
    return "gelu" if approximate == "none" else "gelu_tanh"


def amax(x: Value) -> Amax:
    """The largest absolute value over the whole result, as fp8 scaling wants it. Return it in the epilogue's tuple."""
    return Amax(x)


@_method
def where(condition: Value, x: Operand, y: Operand) -> Value:
    """x where the condition is not 0, else y."""
    return call("select", condition, x, y)


@_method
def add(x: Operand, y: Operand) -> Value:
    return infix(x, "+", y)


@_method
def sub(x: Operand, y: Operand) -> Value:
    return infix(x, "-", y)


@_method
def mul(x: Operand, y: Operand) -> Value:
    return infix(x, "*", y)


@_method
def div(x: Operand, y: Operand) -> Value:
    return infix(x, "/", y)


@_method
def addcmul(x: Operand, y: Operand, z: Operand) -> Value:
    """x + y * z, rounded once."""
    return call("fma", y, z, x)


@_method
def neg(x: Value) -> Value:
    return -x


@_method
def abs(x: Value) -> Value:
    return builtins.abs(x)


@_method
def reciprocal(x: Value) -> Value:
    return 1 / x


@_method
def square(x: Value) -> Value:
    return call("square", x)


@_method
def sqrt(x: Value) -> Value:
    return call("sqrt", x)


@_method
def rsqrt(x: Value) -> Value:
    return call("rsqrt", x)


@_method
def pow(x: Value, exponent: float) -> Value:
    """The exponent is 0.5, -0.5, or a whole number from -8 to 8 but 0."""
    if isinstance(exponent, int | float):
        if builtins.abs(exponent) == 0.5:
            return sqrt(x) if exponent > 0 else rsqrt(x)
        if builtins.abs(exponent) in (1, 2, 3, 4, 5, 6, 7, 8):
            power = x * 1 if builtins.abs(exponent) == 1 else square(x)
            for _ in range(2, int(builtins.abs(exponent))):
                power = power * x
            return power if exponent > 0 else 1 / power
    raise ValueError("an epilogue's exponent must be 0.5, -0.5, or a whole number from -8 to 8 but 0")


@_method
def exp(x: Value) -> Value:
    return call("exp", x)


@_method
def log(x: Value) -> Value:
    return call("log", x)


@_method
def tanh(x: Value) -> Value:
    return call("tanh", x)


@_method
def sigmoid(x: Value) -> Value:
    return call("sigmoid", x)


@_method
def minimum(x: Operand, y: Operand) -> Value:
    return call("min", x, y)


@_method
def maximum(x: Operand, y: Operand) -> Value:
    return call("max", x, y)


@_method
def clamp(x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    if min is None and max is None:
        raise ValueError("clamp needs min or max")
    raised = x if min is None else maximum(x, min)
    return raised if max is None else minimum(raised, max)


clip = FUNCTIONS["clip"] = clamp


@_method
def relu(x: Value, inplace: bool = False) -> Value:
    return _placed(x, call("relu", x), inplace)


@_method
def leaky_relu(x: Value, negative_slope: float = 0.01, inplace: bool = False) -> Value:
    return _placed(x, where(x > 0, x, x * negative_slope), inplace)


@_method
def silu(x: Value, inplace: bool = False) -> Value:
    return _placed(x, call("silu", x), inplace)


@_method
def gelu(x: Value, approximate: str = "none") -> Value:
    return call(_gelu_name(approximate), x)


@_method
def silu_backward(gradient: Value, x: Value) -> Value:
    """The gradient times SiLU's derivative at x."""
    return gradient * call("dsilu", x)


@_method
def gelu_backward(gradient: Value, x: Value, approximate: str = "none") -> Value:
    """The gradient times GELU's derivative at x."""
    return gradient * call("d" + _gelu_name(approximate), x)
