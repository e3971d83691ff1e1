"""matmul's shapes, strides, types and `out`."""

import math
import random

import pytest
import torch
from support import DEVICE, integers, needs_device

import jitgemm
from jitgemm import _engine, _tensors

pytestmark = needs_device


def scattered(rng, shape):
    """Integers in a random view of memory that is otherwise NaN. Lines stay aligned, to share kernels."""
    own = [1 if rng.random() < 0.12 else size for size in shape]
    order = list(range(len(shape)))
    if rng.random() < 0.5:
        rng.shuffle(order)
    steps = [2 if rng.random() < 0.1 else 1 for _ in shape]
    sizes = [
        math.ceil(own[axis] * steps[axis] / 8) * 8
        if axis == order[-1]
        else own[axis] * steps[axis] + rng.choice([0, 0, 1])
        for axis in order
    ]
    memory = torch.full(sizes, math.nan, dtype=torch.bfloat16, device=DEVICE)
    view = memory.permute([order.index(axis) for axis in range(len(shape))])
    view = view[tuple(slice(0, size * step, step) for size, step in zip(own, steps, strict=True))]
    return view.copy_(integers(*own)).expand(shape)


def partly_broadcast(rng, shape):
    return [1 if rng.random() < 0.3 else size for size in shape[rng.randint(0, len(shape)) :]]


def random_pair(rng):
    batch = [rng.randint(1, 3) for _ in range(rng.randint(0, 3))]
    m, n, k = rng.choice([1, 8, 16]), rng.choice([8, 16]), rng.choice([8, 24])
    a = [k] if rng.random() < 0.1 else [*partly_broadcast(rng, batch), m, k]
    b = [k] if rng.random() < 0.1 else [*partly_broadcast(rng, batch), k, n]
    return scattered(rng, a), scattered(rng, b)


@pytest.fixture
def one_kernel_a_layout(configure):
    configure(
        force="portable,tile_m=16,tile_n=16,warps_m=1,warps_n=1,reduce=0,stages=2,swap=0,repack_a=0,repack_b=0,unfused=0"
    )


@pytest.mark.usefixtures("one_kernel_a_layout")
def test_random_views_equal_torch():
    rng = random.Random(1)
    for _ in range(300):
        a, b = random_pair(rng)
        result = jitgemm.matmul(a, b)
        assert result.is_contiguous()
        assert torch.equal(result.double(), a.double() @ b.double()), (a.shape, a.stride(), b.shape, b.stride())


@pytest.mark.usefixtures("one_kernel_a_layout")
def test_random_operands_broadcast_as_in_numpy():
    rng = random.Random(2)
    for _ in range(200):
        batch = [rng.randint(1, 3) for _ in range(rng.randint(0, 2))]
        a, b = integers(*batch, *rng.choice([[8], [8], [1]]), 8), integers(*partly_broadcast(rng, batch), 8, 16)
        product = a.double() @ b.double()
        operand = scattered(rng, partly_broadcast(rng, product.shape))
        result = jitgemm.matmul(a, b, epilogue=lambda acc, x: acc - x, operands=(operand,))
        assert torch.equal(result.double(), product - operand), (a.shape, b.shape, operand.shape, operand.stride())


@pytest.mark.usefixtures("one_kernel_a_layout")
@pytest.mark.parametrize(("a", "b"), [((8,), (2, 8, 8)), ((2, 8, 8), (8,)), ((8,), (8,))])
def test_operands_of_a_product_with_a_vector(a, b):
    a, b = integers(*a), integers(*b)
    product = a.double() @ b.double()
    for operand in (integers(*product.shape), integers(*product.shape[1:])):
        result = jitgemm.matmul(a, b, epilogue=lambda acc, x: acc - x, operands=(operand,))
        assert torch.equal(result.double(), product - operand)


def test_views_that_the_library_can_express_are_not_copied(monkeypatch):
    monkeypatch.setattr(_tensors.Tensors, "copy", None)
    x, weight = integers(2, 8, 32), integers(16, 32)
    for a, b in [
        (x, weight.T),
        (x[:, :4, :16], weight[:, :16].T),
        (x[0].expand(3, 8, 32), weight.expand(3, 16, 32).mT),
    ]:
        assert torch.equal(jitgemm.matmul(a, b).double(), a.double() @ b.double())


def test_a_batch_over_one_b_becomes_rows():
    with jitgemm.preparing(wait=False) as choices:
        jitgemm.matmul(integers(2, 3, 8, 32), integers(16, 32).T)
    assert [choice[:4] for choice in choices] == [(48, 16, 32, 1)]


@pytest.mark.parametrize(
    ("a", "b"),
    [((0, 8), (8, 8)), ((8, 8), (8, 0)), ((8, 0), (0, 8)), ((0, 8, 8), (8, 8)), ((0,), (0,)), ((2, 0, 8), (2, 8, 8))],
)
def test_empty_sizes(a, b):
    a, b = integers(*a), integers(*b)
    assert torch.equal(jitgemm.matmul(a, b), a @ b)


def test_an_empty_k_still_has_its_bias_and_residual():
    bias, residual = integers(8), integers(4, 8)
    assert torch.equal(jitgemm.linear(integers(4, 0), integers(8, 0), bias, residual=residual), bias + residual)
    assert jitgemm.linear(integers(0, 8), integers(8, 8), bias, residual=integers(0, 8)).shape == (0, 8)


def test_odd_sizes_at_an_odd_address():
    a, b = integers(7 * 13 + 1)[1:].view(7, 13), integers(13, 5)
    assert torch.equal(jitgemm.matmul(a, b).double(), a.double() @ b.double())


def test_a_lazily_negated_tensor_counts_as_negated():
    a, b = integers(8, 32), integers(16, 32).T
    assert torch.equal(jitgemm.matmul(a._neg_view(), b).double(), -a.double() @ b.double())


@pytest.mark.parametrize(
    ("dtype", "out_dtype", "expected"),
    [
        (torch.float16, None, torch.float16),
        (torch.float64, None, torch.float64),
        (torch.bfloat16, torch.float32, torch.float32),
        (torch.float8_e4m3fn, None, torch.bfloat16),
        (torch.int8, None, torch.int32),
    ],
)
def test_types(dtype, out_dtype, expected):
    a, b = integers(8, 32, dtype=dtype), integers(16, 32, dtype=dtype).T
    result = jitgemm.matmul(a, b, out_dtype=out_dtype)
    assert result.dtype is expected
    assert torch.equal(result.double(), a.double() @ b.double())


@pytest.mark.parametrize("view", [lambda m: m[:8, :16], lambda m: m.T[:8, :16], lambda m: m[:16:2, ::2]])
def test_out_takes_any_view_and_only_that(view):
    a, b, memory = integers(8, 32), integers(16, 32).T, torch.zeros(32, 32, dtype=torch.bfloat16, device=DEVICE)
    expected, out = memory.clone(), view(memory)
    view(expected).copy_(a.double() @ b.double())
    version = out._version
    assert jitgemm.matmul(a, b, out=out) is out
    assert torch.equal(memory, expected)
    assert out._version > version


@pytest.mark.parametrize("shared", ["a", "operand"])
def test_out_is_written_directly_unless_it_overlaps_an_input_at_that_call(shared, monkeypatch):
    temporaries, execute = [], _engine.execute
    monkeypatch.setattr(_engine, "execute", lambda *arguments: temporaries.append(1) or execute(*arguments))
    for distance in (128, 120, 0, -120, -128, 8, 256):  # all with one signature
        memory, b = integers(640), integers(16, 16).T
        out, moved = (memory[start : start + 128].view(8, 16) for start in (256, 256 + distance))
        a, operand = (moved, integers(8, 16)) if shared == "a" else (integers(8, 16), moved)
        expected = operand + a.double() @ b.double()
        temporaries.clear()
        jitgemm.matmul(a, b, out=out, epilogue=lambda acc, old: acc + old, operands=(operand,))
        assert torch.equal(out.double(), expected)
        assert bool(temporaries) == (abs(distance) < 128 and (shared, distance) != ("operand", 0))


def test_a_repeated_call_keeps_the_type_of_its_result():
    a, b = integers(8, 32), integers(16, 32).T
    for dtype in (torch.float32, torch.bfloat16) * 3:
        result = jitgemm.matmul(a, b, out_dtype=dtype)
        assert result.dtype is dtype
        assert torch.equal(result.double(), a.double() @ b.double())
