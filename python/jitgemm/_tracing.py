"""Turns a Python function into the text of an epilogue program, by calling it on symbolic values.

torch.compile follows this code, so it keeps to plain lists and strings.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from jitgemm._types import name_of

CASTS = {"float16": "f16", "bfloat16": "bf16", "float32": "f32", "float8_e4m3fn": "e4m3", "float8_e5m2": "e5m2"}

# Those of jitgemm.ops that are also a value's methods, and that PyTorch's functions of the same names lead to.
FUNCTIONS: dict[str, Callable[..., "Value"]] = {}


class Trace:
    """The statements that a function has made so far: for each a name, an expression and the names in that."""

    def __init__(self, as_constant: Callable[[float], float] = float) -> None:
        self.as_constant = as_constant
        self.statements: list[tuple[str, str, list[str]]] = []

    def text_for(self, results: Sequence[str], names: Sequence[str]) -> str:
        """The statements that `names` depend on, and then `results`. The library refuses any that is not used."""
        needed, lines = list(names), list(results)
        for name, expression, arguments in self.statements[::-1]:
            if name in needed:
                needed = needed + arguments
                lines = [name + " = " + expression, *lines]
        return "; ".join(lines)


class Value:
    """An element of the product, of an operand, or of something computed from them."""

    __array_ufunc__ = None  # makes NumPy's scalars leave the operation to this class

    def __init__(self, trace: Trace, name: str, cast: str | None = None) -> None:
        self.trace, self.name, self.cast = trace, name, cast

    def __add__(self, other: "Operand") -> "Value":
        return infix(self, "+", other)

    def __radd__(self, other: float) -> "Value":
        return infix(other, "+", self)

    def __iadd__(self, other: "Operand") -> "Value":
        return self.become(self + other)

    def __sub__(self, other: "Operand") -> "Value":
        return infix(self, "-", other)

    def __rsub__(self, other: float) -> "Value":
        return infix(other, "-", self)

    def __isub__(self, other: "Operand") -> "Value":
        return self.become(self - other)

    def __mul__(self, other: "Operand") -> "Value":
        return infix(self, "*", other)

    def __rmul__(self, other: float) -> "Value":
        return infix(other, "*", self)

    def __imul__(self, other: "Operand") -> "Value":
        return self.become(self * other)

    def __truediv__(self, other: "Operand") -> "Value":
        return infix(self, "/", other)

    def __rtruediv__(self, other: float) -> "Value":
        return infix(other, "/", self)

    def __itruediv__(self, other: "Operand") -> "Value":
        return self.become(self / other)

    def __lt__(self, other: "Operand") -> "Value":
        return infix(self, "<", other)

    def __le__(self, other: "Operand") -> "Value":
        return infix(self, "<=", other)

    def __gt__(self, other: "Operand") -> "Value":
        return infix(self, ">", other)

    def __ge__(self, other: "Operand") -> "Value":
        return infix(self, ">=", other)

    def __eq__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return infix(self, "==", other)

    def __ne__(self, other: "Operand") -> "Value":  # type: ignore[override]
        return infix(self, "!=", other)

    def __neg__(self) -> "Value":
        return call("-", self)

    def __abs__(self) -> "Value":
        return call("abs", self)

    def __pow__(self, exponent: float) -> "Value":
        return FUNCTIONS["pow"](self, exponent)

    def __bool__(self) -> NoReturn:
        raise TypeError("an epilogue cannot branch on a value: use jitgemm.ops.where, minimum or maximum")

    def to(self, dtype: object) -> "Value":
        """Rounds to the type. An epilogue's result that ends so has that dtype, unless out_dtype is given."""
        name = name_of(dtype)
        if name not in CASTS:
            raise TypeError(f"an epilogue cannot round to {name}, only to {', '.join(CASTS)}")
        return Value(self.trace, call(CASTS[name], self).name, name)

    def where(self, condition: "Value", other: "Operand") -> "Value":
        """As Tensor.where, whose arguments are in another order than the function's."""
        return call("select", condition, self, other)

    def become(self, result: "Value") -> "Value":
        """What an operation in place does: every reference to this value sees the result."""
        self.name, self.cast = result.name, None
        return self

    def __getattr__(self, name: str) -> Callable[..., "Value"]:
        if name not in FUNCTIONS:
            raise AttributeError(f"a value in an epilogue has no {name!r}")
        return lambda *arguments, **keywords: FUNCTIONS[name](self, *arguments, **keywords)

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., object],
        types: object,
        args: Sequence[object] = (),
        kwargs: dict[str, object] | None = None,
    ) -> "Value":
        if function.__name__ not in FUNCTIONS:
            raise TypeError(f"an epilogue cannot use PyTorch's {function.__name__}")
        return FUNCTIONS[function.__name__](*args, **(kwargs or {}))


Operand = Value | float


class Amax:
    """What jitgemm.ops.amax returns. It can only be one of an epilogue's results."""

    def __init__(self, value: Value) -> None:
        self.value = value


def _trace_of(arguments: Sequence[Operand]) -> Trace:
    traces = [argument.trace for argument in arguments if isinstance(argument, Value)]
    if not traces:
        raise TypeError("jitgemm.ops works on the values that an epilogue is given")
    return traces[0]


def _spell(argument: object, trace: Trace) -> str:
    if isinstance(argument, Value):
        if argument.trace is not trace:
            raise ValueError("an epilogue uses a value that was kept from another one")
        return argument.name
    if not isinstance(argument, int | float):
        kind = type(argument).__name__
        raise TypeError(f"an epilogue computes with its arguments and numbers, not with a {kind}: pass it in operands")
    number = float(trace.as_constant(argument))
    if math.isnan(number):
        raise ValueError("an epilogue cannot have NaN as a number")
    return f"({number!r})"


def _record(trace: Trace, expression: str, arguments: list[str]) -> Value:
    name = f"v{len(trace.statements)}"
    trace.statements.append((name, expression, arguments))
    return Value(trace, name)


def call(function: str, *arguments: Operand) -> Value:
    """Applies a function of the library's language."""
    trace = _trace_of(arguments)
    names = [_spell(argument, trace) for argument in arguments]
    return _record(trace, function + "(" + ", ".join(names) + ")", names)


def infix(left: Operand, operator: str, right: Operand) -> Value:
    trace = _trace_of((left, right))
    names = [_spell(left, trace), _spell(right, trace)]
    return _record(trace, names[0] + " " + operator + " " + names[1], names)


class Traced(NamedTuple):
    """The first result that is a matrix is D. Any other result i is written to the operand yi."""

    text: str
    casts: tuple[str | None, ...]  # for each matrix, the type that it was rounded to last
    is_tuple: bool


def finish(trace: Trace, returned: Any, role: str) -> Traced:
    results: list[str] = []
    names: list[str] = []
    casts: list[str | None] = []
    for index, result in enumerate(returned if isinstance(returned, tuple) else (returned,)):
        value = result.value if isinstance(result, Amax) else result
        if not isinstance(value, Value):
            raise TypeError(f"{role} returns a {type(value).__name__}, not something computed from its arguments")
        names.append(_spell(value, trace))
        if isinstance(result, Amax):
            results.append(f"amax(y{index}, {value.name})")
        else:
            results.append(f"store(y{index}, {value.name})" if casts else value.name)
            casts.append(value.cast)
    if not casts:
        raise ValueError(f"{role} must return a matrix, and may return an amax beside it")
    return Traced(trace.text_for(results, names), tuple(casts), isinstance(returned, tuple))


def trace_function(
    function: Callable[..., object], names: tuple[str, ...], role: str, as_constant: Callable[[float], float] = float
) -> Traced:
    """`names` are what the program calls the function's arguments. `role` names the function in messages."""
    if not callable(function):
        raise TypeError(f"{role} is a {type(function).__name__}, not a function")
    trace = Trace(as_constant)
    return finish(trace, function(*[Value(trace, name) for name in names]), role)
