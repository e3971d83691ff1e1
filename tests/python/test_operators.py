"""The functions among PyTorch's machinery: autograd, opcheck, the compiler, autocast and its switches."""

import pytest
import torch
from support import DEVICE, HAS_GPU, assert_close, integers, needs_device, normal
from torch.autograd import forward_ad
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import jitgemm
from jitgemm import operators, ops

pytestmark = needs_device

F32, F64, FP8 = torch.float32, torch.float64, torch.float8_e4m3fn
BACKEND = "inductor" if HAS_GPU else "aot_eager"


def leaf(*shape, dtype=F32):
    return normal(*shape, dtype=dtype, scale=0.5).requires_grad_()


def assert_same_gradients(ours, theirs, inputs, roundings=4):
    wide = [tensor.detach().double().requires_grad_() for tensor in inputs]
    result, expected = ours(*inputs), theirs(*wide)
    seed = torch.randn_like(result)
    gradients = zip(
        torch.autograd.grad(result, inputs, seed), torch.autograd.grad(expected, wide, seed.double()), strict=True
    )
    for actual, wanted in gradients:
        assert_close(actual, wanted, roundings)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ((2, 8, 32), (32, 16)),
        ((8, 32), (2, 32, 16)),
        ((2, 1, 8, 32), (3, 32, 16)),
        ((32,), (2, 32, 16)),
        ((2, 8, 32), (32,)),
        ((32,), (32,)),
    ],
)
def test_matmuls_gradients(a, b):
    assert_same_gradients(jitgemm.matmul, torch.matmul, [leaf(*a), leaf(*b)])


ACTIVATIONS = {
    None: lambda y: y,
    "relu": torch.relu,
    "relu2": lambda y: y.relu().square(),
    "gelu": functional.gelu,
    "gelu_tanh": lambda y: functional.gelu(y, approximate="tanh"),
    "silu": functional.silu,
}


@pytest.mark.parametrize("gated", [False, True])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_linears_gradients(activation, gated):
    def theirs(x, w, b, r):
        y = functional.linear(x, w, b)
        return ACTIVATIONS[activation](y[..., :16]) * (y[..., 16:] if gated else 1) + r

    def as_operator(x, w, b, r):
        return torch.ops.jitgemm.linear(x, w, b, r, activation, gated, None)

    channels, dtype = (32, torch.float16) if gated else (16, F32)
    inputs = [leaf(*shape, dtype=dtype) for shape in [(2, 4, 32), (channels, 32), (channels,), (4, 16)]]
    for ours in (
        lambda x, w, b, r: jitgemm.linear(x, w, b, activation=activation, gated=gated, residual=r),
        as_operator,
    ):
        assert_same_gradients(ours, theirs, inputs)


@pytest.mark.parametrize("function", [jitgemm.linear, lambda x, w: jitgemm.matmul(x, w.T)])
def test_eager_training_skips_the_dispatcher_and_keeps_autograds_rules(function, monkeypatch):
    monkeypatch.setattr(operators, "_engine", None)  # which the operators' kernels need
    x, weight = leaf(8, 32), leaf(16, 32)
    assert_same_gradients(
        lambda *both: checkpoint(function, *both, use_reentrant=False), functional.linear, [x, weight]
    )
    assert_same_gradients(lambda *both: function(*both).mul_(2), lambda x, w: 2 * x @ w.T, [x, weight])

    with torch.autocast(DEVICE, torch.bfloat16):
        result = function(x, weight)
    assert result.dtype is torch.bfloat16
    assert torch.autograd.grad(result.sum(), weight)[0].dtype is F32

    changed = x.clone()
    result = function(changed, weight)
    changed.zero_()
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        result.sum().backward()


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_second_derivatives(name):
    def penalty(layer):
        return lambda x, w: torch.autograd.grad(layer(x, w).square().sum(), x, create_graph=True)[0]

    ours, theirs = lambda x, w: jitgemm.linear(x, w, activation=name), lambda x, w: ACTIVATIONS[name](x @ w.T)
    assert_same_gradients(penalty(ours), penalty(theirs), [leaf(8, 32), leaf(16, 32)], 8)


def test_a_function_without_a_derivative_says_so():
    offs = torch.tensor([8, 24], dtype=torch.int32, device=DEVICE)
    result = jitgemm.grouped_mm(leaf(24, 32, dtype=torch.bfloat16), normal(2, 32, 16), offs)
    with pytest.raises(NotImplementedError, match="grouped_mm has no gradient"):
        result.sum().backward()
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        jitgemm.linear(forward_ad.make_dual(normal(8, 32), normal(8, 32)), normal(16, 32))


def routing():
    return torch.randint(4, (6, 2), device=DEVICE), normal(6, 2, dtype=F32)


def scales():
    return normal(1, 1, dtype=F32), normal(1, 1, dtype=F32)


OPERATOR_ARGUMENTS = {
    "matmul": lambda: (leaf(8, 32), leaf(32, 16), [leaf(16)], "v0 = acc + x0; v1 = gelu(v0); v1; store(y1, v0)", None),
    "linear": lambda: (leaf(2, 4, 32), leaf(16, 32), leaf(16), leaf(2, 4, 16), "gelu", False, None),
    # opcheck cannot compare fp8.
    "scaled_mm": lambda: (
        integers(8, 160, dtype=torch.int8),
        integers(144, 160, dtype=torch.int8).T,
        *scales(),
        normal(144),
        "bfloat16",
    ),
    "grouped_mm": lambda: (
        normal(24, 32),
        normal(2, 32, 16),
        torch.tensor([8, 24], dtype=torch.int32, device=DEVICE),
        None,
    ),
    "moe": lambda: (normal(6, 32), normal(4, 32, 32), normal(4, 32, 16), *routing(), None, None, "silu", None, None),
}


@pytest.mark.parametrize("name", OPERATOR_ARGUMENTS)
def test_opcheck(name):
    outcomes = torch.library.opcheck(getattr(torch.ops.jitgemm, name), OPERATOR_ARGUMENTS[name]())
    assert set(outcomes.values()) == {"SUCCESS"}


def test_every_function_compiles_into_one_graph():
    weight, bias, experts = normal(32, 32, scale=0.2), normal(32), (normal(4, 32, 32, scale=0.2), normal(4, 32, 16))
    a8, b8, scale_pair = integers(8, 160, dtype=FP8), integers(144, 160, dtype=FP8).T, scales()
    groups, wide_bias = normal(2, 32, 16), normal(144)

    def model(x, ids, weights, offs, out):
        y = jitgemm.moe(
            jitgemm.linear(x, weight, bias), *experts, ids, weights, activation=lambda g, u: ops.silu(g) * u
        )
        y, largest = jitgemm.matmul(
            y, weight.T, epilogue=lambda acc, b: ((acc + b).clamp(max=2.5), ops.amax(acc)), operands=(bias,)
        )
        scaled = jitgemm.scaled_mm(a8, b8, *scale_pair, bias=wide_bias, out_dtype=torch.bfloat16)
        return jitgemm.grouped_mm(y, groups, offs), largest, scaled, jitgemm.matmul(x, weight.T, out=out).clone()

    compiled = torch.compile(model, fullgraph=True, backend=BACKEND)
    for tokens in (6, 4, 5):
        offs = torch.tensor([2, tokens], dtype=torch.int32, device=DEVICE)
        arguments = (normal(tokens, 32), *(part[:tokens] for part in routing()), offs, normal(tokens, 32))
        for actual, expected in zip(compiled(*arguments), model(*arguments), strict=True):
            assert torch.equal(actual, expected)


def test_the_compiler_sees_a_change_to_what_an_epilogue_reads():
    a, b = integers(8, 32), integers(16, 32).T
    compiled = torch.compile(
        lambda factor: jitgemm.matmul(a, b, epilogue=lambda acc: acc * factor), fullgraph=True, backend=BACKEND
    )
    for factor in (2.0, 0.5):
        assert torch.equal(compiled(factor).double(), a.double() @ b.double() * factor)


def test_compiled_gradients():
    compiled = torch.compile(
        lambda x, w, b: jitgemm.linear(x, w, b, activation="gelu"), fullgraph=True, backend=BACKEND
    )
    assert_same_gradients(
        compiled, lambda *args: functional.gelu(functional.linear(*args)), [leaf(8, 32), leaf(16, 32), leaf(16)]
    )


def test_meta_tensors_and_dispatch_modes_meet_the_operator():
    class Seen(torch.utils._python_dispatch.TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    seen, x, weight = [], normal(8, 32), normal(16, 32)
    with Seen():
        jitgemm.linear(x, weight)
    assert seen == [torch.ops.jitgemm.linear.default]
    assert jitgemm.linear(x.to("meta"), weight.to("meta"), gated=True).shape == (8, 8)


def test_autocast():
    x, weight, bias = leaf(8, 32), leaf(16, 32), leaf(16)
    with torch.autocast(DEVICE, torch.bfloat16):
        result = jitgemm.linear(x, weight, bias)
        assert jitgemm.matmul(x, weight.T).dtype is torch.bfloat16
        assert jitgemm.matmul(normal(8, 32, dtype=F64), normal(16, 32, dtype=F64).T).dtype is F64
    assert torch.equal(result, jitgemm.linear(x.bfloat16(), weight.bfloat16(), bias.bfloat16()))
    result.sum().backward()
    assert_close(weight.grad.bfloat16(), x.detach().sum(0).expand(16, 32), 2)


def test_the_tf32_switch():
    a, identity = torch.full((16, 16), 1 + 2.0**-14, device=DEVICE), torch.eye(16, device=DEVICE)
    assert torch.equal(jitgemm.matmul(a, identity), a)
    torch.backends.cuda.matmul.allow_tf32 = True
    try:
        assert torch.equal(jitgemm.matmul(a, identity), torch.ones_like(a))
    finally:
        torch.backends.cuda.matmul.allow_tf32 = False


def test_deterministic_algorithms_use_reproducible_mode(configure, capfd):
    configure(log="info")
    x, weight = normal(8, 32), normal(16, 32)
    jitgemm.linear(x, weight)
    assert "reproducible" not in capfd.readouterr().err
    torch.use_deterministic_algorithms(True)
    try:
        assert_close(jitgemm.linear(x, weight), x.double() @ weight.double().T)
    finally:
        torch.use_deterministic_algorithms(False)
    assert "reproducible" in capfd.readouterr().err
    assert jitgemm.counters()["misses"] == 2
