"""Lambdas as epilogues: their values, their gradients, and their tracing."""

import math

import pytest
import torch
from support import assert_close, needs_device, normal
from torch.nn import functional

import jitgemm
from jitgemm import _trace_cache, ops

# Each is written with jitgemm.ops and with PyTorch. Together they use every operation.
PAIRS = {
    "activations": (
        lambda acc, b, r: ops.gelu(acc + b)
        + ops.gelu(r, "tanh") * ops.silu(acc)
        - ops.relu(acc)
        + ops.leaky_relu(r, 0.25),
        lambda acc, b, r: functional.gelu(acc + b)
        + functional.gelu(r, approximate="tanh") * functional.silu(acc)
        - acc.relu()
        + functional.leaky_relu(r, 0.25),
    ),
    "functions": (
        lambda acc, b, r: ops.log(1 + ops.exp(-ops.abs(acc)))
        + ops.tanh(r) / ops.sqrt(2 + b**2)
        + ops.rsqrt(1 + ops.square(r))
        - ops.sigmoid(acc) ** -2,
        lambda acc, b, r: (1 + (-acc.abs()).exp()).log()
        + r.tanh() / (2 + b**2).sqrt()
        + (1 + r * r).rsqrt()
        - acc.sigmoid() ** -2,
    ),
    "choices": (
        lambda acc, b, r: ops.where(r > b, ops.clamp(acc, -0.5, 0.75), ops.minimum(acc, b))
        + (r <= 0) * ops.maximum(r, -1)
        + acc.where(r != b, 3)
        + (b >= r)
        + (b < 0)
        - (r == 2),
        lambda acc, b, r: torch.where(r > b, acc.clamp(-0.5, 0.75), torch.minimum(acc, b))
        + (r <= 0) * r.clamp(min=-1)
        + acc
        + (b >= r).double()
        + (b < 0).double(),
    ),
    "derivatives": (
        lambda acc, b, r: ops.addcmul(ops.gelu_backward(acc, r), 2 - b, ops.silu_backward(acc, r))
        + ops.gelu_backward(b, acc, "tanh")
        + ops.reciprocal(3 + r.abs()) * acc**3,
        lambda acc, b, r: torch.ops.aten.gelu_backward(acc, r)
        + (2 - b) * acc * r.sigmoid() * (1 + r * (1 - r.sigmoid()))
        + torch.ops.aten.gelu_backward(b.expand_as(acc), acc, approximate="tanh")
        + acc**3 / (3 + r.abs()),
    ),
}


@needs_device
@pytest.mark.parametrize("name", PAIRS)
def test_values_and_gradients_are_pytorchs(name):
    ours, theirs = PAIRS[name]
    shapes = [(8, 32), (32, 16), (16,), (8, 16)]
    inputs = [normal(*shape, dtype=torch.float32, scale=0.4).requires_grad_() for shape in shapes]
    wide = [tensor.detach().double().requires_grad_() for tensor in inputs]
    result = jitgemm.matmul(*inputs[:2], epilogue=ours, operands=inputs[2:])
    expected = theirs(wide[0] @ wide[1], *wide[2:])
    assert_close(result, expected, 8)
    seed = torch.randn_like(result)
    for actual, wanted in zip(
        torch.autograd.grad(result, inputs, seed), torch.autograd.grad(expected, wide, seed.double()), strict=True
    ):
        assert_close(actual, wanted, 8)


@needs_device
def test_a_tuple_gives_each_result_its_type():
    a, b, scale = normal(8, 32), normal(16, 32).T, normal(dtype=torch.float32)
    largest, rounded, plain = jitgemm.matmul(
        a, b, epilogue=lambda acc, s: (ops.amax(acc), (acc * s).to(torch.float8_e4m3fn), acc), operands=[scale]
    )
    product = a.double() @ b.double()
    assert [result.dtype for result in (largest, rounded, plain)] == [
        torch.float32,
        torch.float8_e4m3fn,
        torch.bfloat16,
    ]
    assert_close(largest, product.abs().max())
    assert_close(rounded, product * scale)
    assert_close(plain, product)


@needs_device
def test_gradients_flow_from_every_result():
    a, b = normal(8, 32, dtype=torch.float32).requires_grad_(), normal(32, 16, dtype=torch.float32)
    results = jitgemm.matmul(
        a,
        b,
        epilogue=lambda acc: (ops.tanh(acc), acc.to("bfloat16"), ops.amax(acc)),
        out_dtype=(torch.float32, torch.float32),
    )
    product = a.double() @ b.double()
    expected = (product.tanh(), product, product.abs().max())
    assert torch.equal(results[1], results[1].bfloat16().float())
    (actual,), (wanted,) = (torch.autograd.grad(sum(part.sum() for part in parts), a) for parts in (results, expected))
    assert_close(actual, wanted, 8)


@needs_device
def test_unused_operands_and_values_do_not_count():
    def epilogue(acc, unused, bias):
        _ = ops.exp(unused)
        acc += bias
        return acc

    a, b, bias = normal(8, 32), normal(16, 32).T, normal(16)
    assert_close(jitgemm.matmul(a, b, epilogue=epilogue, operands=(normal(8, 1), bias)), a.double() @ b.double() + bias)


def text(function):
    return _trace_cache.trace_once(function, ("acc",), "epilogue").text


def test_pytorchs_functions_and_methods_lead_to_ops():
    expected = text(lambda acc: ops.clamp(ops.gelu(ops.sigmoid(acc), "tanh"), max=math.inf))
    assert text(lambda acc: functional.gelu(torch.sigmoid(acc), approximate="tanh").clamp(max=math.inf)) == expected


def test_an_operation_in_place_changes_every_alias():
    def aliased(acc):
        alias = acc
        functional.relu(alias, inplace=True)
        alias *= 2
        return acc

    assert text(aliased) == text(lambda acc: ops.relu(acc) * 2)


def test_a_lambda_is_traced_once_for_each_value_that_it_reads(monkeypatch):
    traces = []
    original = _trace_cache.trace_function
    monkeypatch.setattr(_trace_cache, "trace_function", lambda *args: traces.append(args) or original(*args))

    def scaled(factor):
        return text(lambda acc: ops.relu(acc) * factor)

    assert len({scaled(factor) for factor in (2.0, 2.0, 0.0, -0.0, 2.0, 0.0)}) == 3
    assert len(traces) == 3


def test_pytorchs_functions_are_traced_once_and_its_state_each_time(monkeypatch):
    traces = []
    original = _trace_cache.trace_function
    monkeypatch.setattr(_trace_cache, "trace_function", lambda *args: traces.append(args) or original(*args))

    def rounded(dtype, last):
        return text(lambda acc: last(functional.gelu(torch.sigmoid(acc))).to(dtype).to(torch.bfloat16))

    lasts = (torch.tanh, functional.silu, functional.gelu)
    assert len({rounded(dtype, last) for dtype in (torch.float16, torch.float32) * 2 for last in lasts}) == 6
    assert len(traces) == 6

    def stateful(acc):
        return acc * (2 if torch.is_grad_enabled() else 3)

    def imported(acc, is_grad_enabled=torch.is_grad_enabled):
        return acc * (2 if is_grad_enabled() else 3)

    for function in (stateful, imported):
        assert text(function) != torch.no_grad()(text)(function)


LIMIT = 1.0


def limited(acc):
    return ops.minimum(acc, LIMIT)


def test_changes_to_what_a_function_reads_are_seen(monkeypatch):
    settings = {"factor": 2}
    functions = (limited, lambda acc: limited(acc), lambda acc: acc * settings["factor"])
    before = [text(function) for function in functions]
    monkeypatch.setitem(globals(), "LIMIT", 5.0)
    settings["factor"] = 3
    assert all(text(function) != old for function, old in zip(functions, before, strict=True))


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda acc: max(acc, 0), TypeError, "cannot branch"),
        (lambda acc: acc + torch.ones(1), TypeError, "Tensor: pass it in operands"),
        (lambda acc: torch.ones(1) * acc, TypeError, "Tensor: pass it in operands"),
        (lambda acc: acc + "1; store(a, b)", TypeError, "not with a str"),
        (lambda acc: torch.softmax(acc, -1), TypeError, "PyTorch's softmax"),
        (lambda acc: torch.amax(acc), TypeError, "PyTorch's amax"),
        (lambda acc: acc**1.5, ValueError, "exponent"),
        (lambda acc: acc * math.nan, ValueError, "NaN"),
        (lambda acc: acc.to(torch.int8), TypeError, "cannot round to int8"),
        (lambda acc: 1.0, TypeError, "epilogue returns a float"),
        (lambda acc: ops.amax(acc), ValueError, "must return a matrix"),
        ("relu", TypeError, "epilogue is a str"),
    ],
)
def test_what_cannot_be_traced_is_named(function, error, message):
    with pytest.raises(error, match=message):
        text(function)


def test_a_value_from_another_trace_is_refused():
    kept = []
    text(lambda acc: kept.append(acc * 2) or acc)
    with pytest.raises(ValueError, match="kept from another"):
        text(lambda acc: acc + kept[0])
