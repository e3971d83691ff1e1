"""Epilogue programs as text. Python's parser reads the part of the library's language that the package writes."""

import ast
import functools
from typing import NamedTuple

# An activation is one of these names, or a program of `x`, and of `up` if it is gated.
ACTIVATIONS = {
    "relu": "relu(x)",
    "relu2": "square(relu(x))",
    "gelu": "gelu(x)",
    "gelu_tanh": "gelu_tanh(x)",
    "silu": "silu(x)",
}


class Result(NamedTuple):
    """A statement that writes one of a call's results."""

    operand: str | None  # None for D
    is_amax: bool
    value: ast.expr


class Program(NamedTuple):
    assignments: list[ast.Assign]
    results: list[Result]
    names: frozenset[str]


def _result(value: ast.expr) -> Result:
    match value:
        case ast.Call(ast.Name("store" | "amax" as kind), [ast.Name(operand), stored]):
            return Result(operand, kind == "amax", stored)
    return Result(None, False, value)


@functools.lru_cache(1024)
def parse(text: str) -> Program:
    """Checks no more than the syntax. The library checks the rest."""
    try:
        tree = ast.parse(text)
    except SyntaxError as error:
        raise ValueError(f"the epilogue {text!r} is no program: {error.msg}") from None
    return Program(
        [statement for statement in tree.body if isinstance(statement, ast.Assign)],
        [_result(statement.value) for statement in tree.body if isinstance(statement, ast.Expr)],
        frozenset(node.id for node in ast.walk(tree) if isinstance(node, ast.Name)),
    )


def activation_text(activation: str | None, is_gated: bool) -> str:
    if activation is not None and activation not in ACTIVATIONS:
        return activation
    text = ACTIVATIONS[activation] if activation else "x"
    return f"{text} * up" if is_gated else text


def layer_text(activation: str | None, is_gated: bool, has_bias: bool, has_residual: bool) -> str | None:
    """activation(acc + bias) + residual, where a gated product also has up_bias. None if that is just acc."""
    if not (activation or is_gated or has_bias or has_residual):
        return None
    body = activation_text(activation, is_gated)
    inputs = {"x": ("acc_gate", "bias"), "up": ("acc_up", "up_bias")} if is_gated else {"x": ("acc", "bias")}
    lines = [f"{name} = {' + '.join(terms[: 1 + has_bias])}" for name, terms in inputs.items()]
    for name in inputs.keys() - parse(body).names:
        raise ValueError(f"activation does not use its {'second' if name == 'up' else 'first'} argument")
    *assignments, result = body.split("; ")
    return "; ".join([*lines, *assignments, f"({result}) + residual" if has_residual else result])
