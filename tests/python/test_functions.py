"""linear, scaled_mm, grouped_mm and moe against PyTorch in f64, and what every function refuses."""

import pytest
import torch
from support import DEVICE, assert_close, experts_by_token, integers, needs_device, normal, swiglu
from torch.nn import functional

import jitgemm
from jitgemm import ops

pytestmark = needs_device

F32, FP8 = torch.float32, torch.float8_e4m3fn
ACTIVATIONS = {
    "relu": torch.relu,
    "relu2": lambda x: x.relu() ** 2,
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_linear_adds_the_residual_after_the_activation(name):
    x, weight, bias, residual = normal(2, 4, 32), normal(16, 32, scale=0.3), normal(16), normal(2, 4, 16, dtype=F32)
    result = jitgemm.linear(x, weight, bias, activation=name, residual=residual)
    assert result.dtype is F32
    assert_close(result, ACTIVATIONS[name](x.double() @ weight.double().T + bias) + residual, 2)


@pytest.mark.parametrize(
    ("activation", "reference"),
    [
        ("silu", swiglu),
        (None, lambda y: y[..., :16] * y[..., 16:]),
        (lambda g, u: g.relu() - u, lambda y: y[..., :16].relu() - y[..., 16:]),
    ],
)
def test_a_gated_linear(activation, reference):
    x, weight, bias = normal(8, 32), normal(32, 32, scale=0.3), normal(64)[::2]
    assert_close(
        jitgemm.linear(x, weight, bias, activation=activation, gated=True),
        reference(x.double() @ weight.double().T + bias),
    )


def test_linear_takes_a_vector():
    x, weight = integers(32), integers(16, 32)
    assert torch.equal(jitgemm.linear(x, weight).double(), weight.double() @ x.double())


def spread(scale, shape):
    for axis, size in enumerate(shape):
        scale = scale.repeat_interleave(1 if scale.shape[axis] in (1, size) else 128, axis).narrow(
            axis, 0, 1 if scale.shape[axis] == 1 else size
        )
    return scale.double()


@pytest.mark.parametrize(
    ("dtype", "a_shape", "b_shape"),
    [
        (FP8, (1, 1), (1, 1)),
        (FP8, (8, 1), (1, 144)),
        (FP8, (8, 2), (2, 2)),
        (FP8, (1, 2), (2, 144)),
        (torch.int8, (8, 1), (1, 1)),
    ],
)
def test_scaled_mm_tells_scales_by_their_shapes(dtype, a_shape, b_shape):
    a, b, bias = integers(8, 160, dtype=dtype), integers(144, 160, dtype=dtype).T, normal(144)
    scale_a, scale_b = normal(*a_shape, dtype=F32), normal(*b_shape[::-1], dtype=F32).T
    expected = (a.double() * spread(scale_a, a.shape)) @ (b.double() * spread(scale_b, b.shape)) + bias
    assert_close(jitgemm.scaled_mm(a, b, scale_a, scale_b, bias=bias, out_dtype=torch.bfloat16), expected)


def test_scaled_mm_gives_as_type_by_default():
    a, b, scale = integers(8, 32, dtype=FP8), integers(16, 32, dtype=FP8).T, torch.tensor(0.5, device=DEVICE)
    result = jitgemm.scaled_mm(a, b, scale, scale)
    assert result.dtype is FP8
    assert_close(result, a.double() @ b.double() / 4)


@pytest.mark.parametrize("b_order", [lambda b: b, lambda b: b.mT.contiguous().mT])
def test_grouped_mm_takes_the_groups_ends(b_order):
    a, b, ends = integers(24, 32), b_order(integers(4, 32, 16)), [5, 5, 16, 24]
    result = jitgemm.grouped_mm(a, b, torch.tensor(ends, dtype=torch.int32, device=DEVICE))
    expected = torch.cat(
        [rows.double() @ matrix.double() for rows, matrix in zip(a.tensor_split(ends[:-1]), b, strict=True)]
    )
    assert torch.equal(result.double(), expected)


def routing(tokens=6, experts=4):
    ids = torch.stack([torch.randperm(experts + 1)[:2] for _ in range(tokens)]).to(DEVICE)
    return ids, normal(tokens, 2, dtype=F32)


def test_moe_with_a_gate_skips_stray_ids():
    x, gate_up, down, (ids, weights) = normal(6, 32), normal(4, 32, 32, scale=0.2), normal(4, 32, 16), routing()
    expected = experts_by_token(x, gate_up, down, ids, weights, swiglu)
    assert_close(jitgemm.moe(x, gate_up, down, ids, weights), expected, 3)
    views = (x.T.contiguous().T, gate_up, down, ids.int().T.contiguous().T, weights.T.contiguous().T)
    assert_close(jitgemm.moe(*views), expected, 3)


def test_moe_without_a_gate():
    x, up, down, (ids, weights) = normal(6, 32), normal(4, 16, 32, scale=0.2), normal(4, 32, 16), routing()
    expected = experts_by_token(x, up, down, ids, weights, ACTIVATIONS["relu2"])
    for activation in ("relu2", lambda x: ops.square(ops.relu(x))):
        assert_close(jitgemm.moe(x, up, down, ids, weights, activation=activation), expected, 3)


def test_moe_with_biases_and_a_function():
    x, gate_up, down, (ids, weights) = normal(6, 32), normal(4, 32, 32, scale=0.2), normal(4, 32, 16), routing()
    biases = {"gate_up_bias": normal(4, 32), "down_bias": normal(4, 32)}

    def clamped(gate, up):
        return gate.clamp(max=1) * torch.sigmoid(1.702 * gate) * (up.clamp(-1, 1) + 1)

    expected = experts_by_token(x, gate_up, down, ids, weights, lambda both: clamped(*both.chunk(2)), **biases)
    with jitgemm.preparing(wait=False) as choices:
        assert_close(jitgemm.moe(x, gate_up, down, ids, weights, activation=clamped, **biases), expected, 3)
    assert [choice[:4] for choice in choices] == [(12, 16, 32, 4), (12, 32, 16, 4)]


@pytest.mark.parametrize(("tokens", "dtype"), [(1, torch.bfloat16), (6, F32)])
def test_preparing_finds_a_layers_products(tokens, dtype):
    x, up, down = (normal(*shape, dtype=dtype, scale=0.3) for shape in [(tokens, 36), (4, 16, 36), (4, 36, 16)])
    ids, weights = routing(tokens)
    with jitgemm.preparing(wait=False) as choices:
        result = jitgemm.moe(x, up, down, ids, weights, activation="relu")
    assert_close(result, experts_by_token(x, up, down, ids, weights, torch.relu), 3)
    assert [choice[:4] for choice in choices] == [(2 * tokens, 16, 36, 4), (2 * tokens, 36, 16, 4)]


def test_moe_without_tokens():
    ids = torch.zeros(0, 2, dtype=torch.int64, device=DEVICE)
    assert jitgemm.moe(normal(0, 32), normal(4, 32, 32), normal(4, 32, 16), ids, normal(0, 2)).shape == (0, 32)


def ends(count, dtype=torch.int32):
    return torch.zeros(count, dtype=dtype, device=DEVICE)


def too_long(acc):
    for _ in range(50):
        acc = acc * acc
    return acc


REFUSALS = [
    (lambda: jitgemm.matmul(normal(4, 8), normal(9, 4)), ValueError, r"b has the shape \[9, 4\], but must be \[8, 4\]"),
    (lambda: jitgemm.matmul(normal(2, 4, 8), normal(3, 8, 4)), ValueError, "do not broadcast"),
    (lambda: jitgemm.matmul(normal(), normal(8)), ValueError, "a has no dimensions"),
    (lambda: jitgemm.matmul(normal(4, 8), normal(8, 4, dtype=F32)), TypeError, "b is float32, but must be bfloat16"),
    (lambda: jitgemm.matmul(normal(4, 8), normal(8, 4, dtype=torch.bool)), TypeError, "b has a type that is none of"),
    (lambda: jitgemm.matmul(normal(4, 8), [[1.0]]), TypeError, "b is a list"),
    (lambda: jitgemm.matmul(normal(4, 8), None), TypeError, "b is None"),
    (lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), out_dtype=torch.int32), TypeError, "out_dtype is int32"),
    (lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), out=normal(4, 5)), ValueError, r"out is \[4, 5\]"),
    (lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), out=normal(4).expand(4, 4)), ValueError, "out is expanded"),
    (
        lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), out=normal(4, 4), epilogue=lambda x: (x, x)),
        ValueError,
        "out takes a single",
    ),
    (lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), operands=(normal(4),)), ValueError, "no epilogue"),
    (
        lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), epilogue=ops.add, operands=normal(4)),
        TypeError,
        "operands must be",
    ),
    (
        lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), epilogue=ops.add, operands=(normal(5),)),
        ValueError,
        r"operands\[0\] has the shape",
    ),
    (
        lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), epilogue=lambda acc, x: x, operands=(normal(4),)),
        ValueError,
        "does not use the product",
    ),
    (lambda: jitgemm.matmul(normal(4, 8), normal(8, 4), epilogue=too_long), ValueError, "40"),
    (
        lambda: jitgemm.linear(normal(4, 8), normal(4, 9)),
        ValueError,
        r"weight has the shape \[4, 9\], but must be \[n, 8\]",
    ),
    (lambda: jitgemm.linear(normal(4, 8), normal(5, 8), gated=True), ValueError, "weight has 5 rows"),
    (lambda: jitgemm.linear(normal(4, 8), normal(4, 8), normal(5)), ValueError, "bias has the shape"),
    (
        lambda: jitgemm.linear(normal(4, 8), normal(4, 8), residual=normal(2, 4, 4)),
        ValueError,
        "residual has the shape",
    ),
    (lambda: jitgemm.linear(normal(4, 8), normal(4, 8), activation="exp(x)"), ValueError, "activation is 'exp"),
    (
        lambda: jitgemm.linear(normal(4, 8), normal(4, 8), activation=lambda g, u: g, gated=True),
        ValueError,
        "does not use its second",
    ),
    (lambda: jitgemm.scaled_mm(normal(4, 8), normal(8, 4), normal(1), normal(1)), TypeError, "a is bfloat16"),
    (
        lambda: jitgemm.scaled_mm(
            normal(4, 8, dtype=FP8), normal(8, 4, dtype=FP8), normal(4, dtype=F32), normal(1, dtype=F32)
        ),
        ValueError,
        "scale_a has the shape",
    ),
    (
        lambda: jitgemm.scaled_mm(
            normal(4, 256, dtype=FP8), normal(256, 4, dtype=FP8), normal(4, 2, dtype=F32), normal(1, dtype=F32)
        ),
        ValueError,
        "both or neither",
    ),
    (
        lambda: jitgemm.grouped_mm(normal(4, 8), normal(2, 8, 4), ends(3)),
        ValueError,
        r"offs has the shape \[3\], but must be \[2\]",
    ),
    (lambda: jitgemm.grouped_mm(normal(4, 8), normal(2, 8, 4), ends(2, torch.int64)), TypeError, "offs is int64"),
    (lambda: jitgemm.grouped_mm(normal(4, 8), normal(8, 4), ends(2)), ValueError, "b has the shape"),
    (
        lambda: jitgemm.moe(normal(6, 8), normal(4, 12, 8), normal(4, 8, 4), *routing()),
        ValueError,
        "gate_up has the shape",
    ),
    (
        lambda: jitgemm.moe(normal(5, 8), normal(4, 8, 8), normal(4, 8, 4), *routing()),
        ValueError,
        "expert_ids has the shape",
    ),
]


@pytest.mark.parametrize(("call", "error", "message"), REFUSALS, ids=[message for *_, message in REFUSALS])
def test_an_error_names_its_argument(call, error, message):
    with pytest.raises(error, match=message):
        call()
