"""PackedWeight. The tests write each checkpoint format themselves, element by element, from known codes."""

import copy
import pickle
from pathlib import Path

import pytest
import safetensors.torch
import torch
from support import DEVICE, assert_close, experts_by_token, needs_device, normal, swiglu

import jitgemm
from jitgemm import PackedWeight, _quantize

F32, FP8 = torch.float32, torch.float8_e4m3fn
E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
N, K = 32, 256

# The greatest root mean square error for Gaussian weights, relative to theirs.
FORMAT_ERRORS = {"int4": 0.11, "int8": 0.009, "fp8": 0.028, "mxfp4": 0.125, "nvfp4": 0.1}


def words(codes, bits, order=None):
    """Packs the last axis into int32, the first of `order` lowest."""
    groups = codes.long().unflatten(-1, (-1, 32 // bits))
    return sum(groups[..., column] << bits * place for place, column in enumerate(order or range(32 // bits))).int()


def pairs(codes):
    return (codes[..., 0::2] + 16 * codes[..., 1::2]).to(torch.uint8)


def powers_of_two(*shape):
    return 2.0 ** torch.randint(-6, -2, shape)


def by_group(values, size, k=K):
    return values.repeat_interleave(size, -1)[..., :k]


def awq(size=64, k=K):
    groups = -(-k // size)
    codes, zeros, scales = torch.randint(16, (N, k)), torch.randint(16, (N, groups)), powers_of_two(N, groups)
    order = [0, 2, 4, 6, 1, 3, 5, 7]
    stored = (words(codes.T, 4, order), scales.T.half(), words(zeros.T, 4, order))
    return PackedWeight.from_awq(*stored), (codes - by_group(zeros, size, k)) * by_group(scales, size, k)


def gptq(bits=4, is_reordered=False, version=1):
    codes, zeros, scales = torch.randint(1 << bits, (N, K)), torch.randint(1, 1 << bits, (N, 4)), powers_of_two(N, 4)
    g_idx = (torch.randperm(K) if is_reordered else torch.arange(K)) // 64
    stored = (words(codes, bits).T.contiguous(), scales.T.half(), words(zeros.T - (2 - version), bits), g_idx.int())
    return PackedWeight.from_gptq(*stored, version=version), (codes - zeros[:, g_idx]) * scales[:, g_idx]


def mxfp4(*experts):
    codes, exponents = torch.randint(16, (*experts, N, K)), torch.randint(121, 126, (*experts, N, K // 32))
    packed = PackedWeight.from_mxfp4(pairs(codes).unflatten(-1, (-1, 16)), exponents.to(torch.uint8))
    return packed, E2M1[codes] * by_group(2.0 ** (exponents - 127), 32)


def nvfp4(is_compressed_tensors=False):
    codes, scales = torch.randint(16, (N, K)), (torch.rand(N, K // 16) * 8 + 1).to(FP8)
    layer = {"weight_packed": pairs(codes), "weight_scale": scales, "weight_global_scale": torch.tensor([32.0])}
    packed = (
        PackedWeight.from_compressed_tensors(layer)
        if is_compressed_tensors
        else PackedWeight.from_nvfp4(pairs(codes), scales, torch.tensor(1 / 32))
    )
    return packed, E2M1[codes] * by_group(scales.float(), 16) / 32


def fp8(*scale_shape, n=N):
    weight, scales = torch.randn(n, K).to(FP8), powers_of_two(*scale_shape)
    matrix = scales.reshape(-1, 1) if scales.ndim < 2 else scales
    spread = matrix if matrix.shape[1] == 1 else by_group(matrix, 128).repeat_interleave(128, 0)[:n]
    return PackedWeight.from_fp8(weight, scales), weight.float() * spread


def compressed_integers(bits, has_zero_points):
    half = 1 << bits - 1
    codes, scales = torch.randint(-half, half, (N, K)), powers_of_two(N, 4)
    zeros = torch.randint(-half, half, (N, 4)) * has_zero_points
    layer = {
        "weight_packed": words(codes + half, bits),
        "weight_scale": scales.bfloat16(),
        "weight_shape": torch.tensor([N, K]),
    }
    if has_zero_points:
        layer["weight_zero_point"] = words(zeros.T + half, bits).T.contiguous()
    state = {f"layers.0.{name}": tensor for name, tensor in layer.items()}
    return PackedWeight.from_compressed_tensors(state, "layers.0."), (codes - by_group(zeros, 64)) * by_group(
        scales, 64
    )


def compressed_int8():
    codes, scales = torch.randint(-128, 128, (N, K)), powers_of_two(N, 1)
    return PackedWeight.from_compressed_tensors(
        {"weight": codes.to(torch.int8), "weight_scale": scales}
    ), codes * scales


CHECKPOINTS = {
    "awq": awq,
    "awq with a short last group": lambda: awq(64, 160),
    "awq in groups of 192": lambda: awq(192, 768),
    "gptq": gptq,
    "gptq of version 2": lambda: gptq(version=2),
    "gptq with g_idx": lambda: gptq(is_reordered=True),
    "gptq of 8 bits": lambda: gptq(8),
    "mxfp4": mxfp4,
    "nvfp4": nvfp4,
    "fp8 by tensor": fp8,
    "fp8 by channel": lambda: fp8(N),
    "fp8 by block": lambda: fp8(2, 2, n=144),
    "compressed nvfp4": lambda: nvfp4(True),
    "compressed int4": lambda: compressed_integers(4, False),
    "compressed int4 with zero points": lambda: compressed_integers(4, True),
    "compressed int8, packed": lambda: compressed_integers(8, True),
    "compressed int8": compressed_int8,
}


@pytest.mark.parametrize("name", CHECKPOINTS)
def test_a_checkpoint_dequantizes_to_its_weights_and_survives_safetensors(name):
    packed, expected = CHECKPOINTS[name]()
    assert packed.shape == expected.shape
    loaded = PackedWeight.from_state_dict(safetensors.torch.load(safetensors.torch.save(packed.state_dict())))
    for weight in (packed, loaded):
        assert torch.equal(weight.float().dequantize(), expected)


@pytest.mark.parametrize("format", FORMAT_ERRORS)
@pytest.mark.parametrize("release", ["0.2"])
def test_weights_that_a_release_saved_keep_their_values(release, format):
    state = safetensors.torch.load_file(Path(__file__).parents[1] / "released" / release / "weights.safetensors")
    loaded = PackedWeight.from_state_dict(state, f"{format}.")
    assert torch.equal(loaded.float().dequantize(), state[f"{format}.values"])


@needs_device
@pytest.mark.parametrize("name", CHECKPOINTS)
def test_kernels_multiply_a_checkpoints_weights(name):
    packed, expected = CHECKPOINTS[name]()
    x = normal(8, expected.shape[1])
    assert_close(jitgemm.linear(x, packed.to(DEVICE)), x.double() @ expected.to(DEVICE, torch.bfloat16).double().T)


@pytest.mark.parametrize("format", FORMAT_ERRORS)
@pytest.mark.parametrize("dtype", [torch.float16, F32])
def test_quantizing_keeps_the_formats_precision(format, dtype, monkeypatch):
    weight = torch.randn(3, 40, 301).mul(0.02).to(dtype)
    weight[0, 0] = 0
    restored = PackedWeight.quantize(weight, format).dequantize()
    assert (restored.dtype, restored.shape) == (dtype, weight.shape)
    assert (restored - weight).float().norm() < FORMAT_ERRORS[format] * weight.float().norm()
    assert not restored[0, 0].any()
    monkeypatch.setattr(_quantize, "_CHUNK_ELEMENTS", 2000)
    assert torch.equal(PackedWeight.quantize(weight[1], format).dequantize(), restored[1])


def test_fp4_rounds_ties_to_even():
    weight = torch.tensor([[6, 0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, -0.75, 7.5]])
    assert PackedWeight.quantize(weight, "mxfp4").dequantize().tolist() == [[6, 0, 1, 1, 2, 2, 4, 4, -1, 6]]


@needs_device
@pytest.mark.parametrize("format", FORMAT_ERRORS)
def test_one_weight_serves_plain_and_gated_calls(format):
    x, packed = normal(8, 160), PackedWeight.quantize(normal(N, 160, scale=0.1), format)
    product = x.double() @ packed.dequantize().double().T
    assert_close(jitgemm.linear(x, packed), product, 2)
    assert_close(jitgemm.linear(x, packed, activation="silu", gated=True), swiglu(product), 4)


@needs_device
def test_a_batch_shares_a_packed_weight():
    x, residual, packed = normal(2, 8, K), normal(8, N), PackedWeight.quantize(normal(N, K, scale=0.1), "int4")
    assert_close(jitgemm.linear(x, packed, residual=residual), x.double() @ packed.dequantize().double().T + residual)


@needs_device
@pytest.mark.parametrize("format", ["int4", "nvfp4"])
def test_packed_experts(format):
    sizes = torch.tensor([0.05, 0.1, 0.2], device=DEVICE).bfloat16()[:, None, None]
    gate_up, down = (PackedWeight.quantize(normal(3, *shape) * sizes, format) for shape in ((64, K), (K, 32)))
    x, ids, weights = normal(6, K), torch.randint(3, (6, 2), device=DEVICE), normal(6, 2)
    expected = experts_by_token(x, gate_up.dequantize(), down.dequantize(), ids, weights, swiglu)
    assert_close(jitgemm.moe(x, gate_up, down, ids, weights), expected, 4)
    grouped = jitgemm.grouped_mm(x[:, :32], down, torch.tensor([2, 4, 6], dtype=torch.int32, device=DEVICE))
    assert_close(grouped, (x[:, :32].view(3, 2, 32).double() @ down.dequantize().double().mT).flatten(0, 1), 2)


@needs_device
def test_gradients_pass_through_to_x():
    packed, expected = gptq(is_reordered=True)
    x = normal(8, K).requires_grad_()
    jitgemm.linear(x, packed.to(DEVICE)).sum().backward()
    assert_close(x.grad, expected.sum(0).to(DEVICE).expand(8, K))


@needs_device
def test_loading_a_state_changes_the_packed_bytes_in_place():
    x = normal(8, K)
    old, new = (torch.nn.ModuleDict({"weight": PackedWeight.quantize(normal(N, K), "int4")}) for _ in range(2))
    address = old.weight.operands_for(x, "x")[1].data_ptr()
    old.load_state_dict(new.state_dict())
    assert old.weight.operands_for(x, "x")[1].data_ptr() == address
    for weight in (old.weight, copy.deepcopy(new.weight), pickle.loads(pickle.dumps(new.weight))):
        assert torch.equal(jitgemm.linear(x, weight), jitgemm.linear(x, new.weight))
    with pytest.raises(RuntimeError, match=r"weight of \[32, 256\] u4, scales by 1x64"):
        old.weight.load_state_dict(PackedWeight.quantize(normal(N, K), "int4", 64).state_dict())


@needs_device
def test_pytorchs_functions_take_it():
    x, packed = normal(8, K), PackedWeight.quantize(normal(N, K), "int4")
    assert torch.equal(torch.nn.functional.linear(x, packed), jitgemm.linear(x, packed))
    assert torch.equal(torch.cat([packed, packed]), packed.dequantize().repeat(2, 1))


def test_later_changes_to_the_checkpoints_tensors_do_not_count():
    weight = torch.ones(N, K).to(FP8)
    packed = PackedWeight.from_fp8(weight, torch.tensor(1.0))
    weight.zero_()
    assert (packed.dequantize() == 1).all()


def int32(*shape):
    return torch.zeros(shape, dtype=torch.int32)


def saved(**changes):
    return PackedWeight.quantize(torch.ones(N, K), "int4").state_dict() | changes


@pytest.mark.parametrize(
    ("load", "error", "message"),
    [
        (lambda: PackedWeight.quantize(torch.ones(4, 64), "int3"), ValueError, "format is 'int3'"),
        (lambda: PackedWeight.quantize(torch.ones(4, 64), "int4", 48), ValueError, "group_size is 48"),
        (lambda: PackedWeight.quantize(torch.ones(4, 64), "mxfp4", 64), ValueError, "always 32"),
        (lambda: PackedWeight.quantize(torch.ones(64), "int4"), ValueError, "weight has the shape"),
        (lambda: PackedWeight.quantize(torch.ones(4, 64) / 0, "int8"), ValueError, "not finite"),
        (
            lambda: PackedWeight.quantize(torch.full((4, 64), 1e9), "int8").half().dequantize(),
            ValueError,
            "too large for float16",
        ),
        (lambda: PackedWeight.from_awq(int32(K, 4), torch.ones(2, N), int32(2, 5)), ValueError, "qzeros has the shape"),
        (
            lambda: PackedWeight.from_awq(int32(K, 4).long(), torch.ones(2, N), int32(2, 4)),
            TypeError,
            "qweight is torch.int64",
        ),
        (lambda: PackedWeight.from_awq(int32(192, 4), torch.ones(2, N), int32(2, 4)), ValueError, "give group_size"),
        (lambda: PackedWeight.from_awq(int32(K, 4), torch.ones(16, N), int32(16, 4)), ValueError, "group size is 16"),
        (lambda: PackedWeight.from_gptq(int32(24, N), torch.ones(2, N), int32(2, 3)), ValueError, "neither 4 nor 8"),
        (
            lambda: PackedWeight.from_gptq(int32(32, N), torch.ones(2, N), int32(2, 4), int32(K)),
            ValueError,
            "g_idx does not divide",
        ),
        (
            lambda: PackedWeight.from_mxfp4(int32(N, 8, 16).byte(), int32(N, 7).byte()),
            ValueError,
            "blocks has the shape",
        ),
        (lambda: PackedWeight.from_fp8(torch.ones(N, K).to(FP8), torch.ones(2, 2)), ValueError, "scales has the shape"),
        (lambda: PackedWeight.from_compressed_tensors({}, "mlp."), KeyError, "mlp.weight_scale is missing"),
        (lambda: PackedWeight.from_state_dict(saved(header=torch.tensor([2, 0, 0, K]))), ValueError, "later version"),
        (lambda: PackedWeight.from_state_dict(saved(codes=int32(N, 5).byte())), ValueError, r"codes is \[32, 5\]"),
        (lambda: PackedWeight.from_state_dict(saved(order=int32(K).long())), ValueError, "no permutation"),
        (
            lambda: jitgemm.linear(torch.ones(1, K), PackedWeight.quantize(torch.ones(N, K), "int4")),
            TypeError,
            "x is float32",
        ),
    ],
)
def test_a_bad_weight_is_refused_by_name(load, error, message):
    with pytest.raises(error, match=message):
        load()


@needs_device
def test_the_operator_checks_the_number_of_packed_bytes():
    x = normal(8, K)
    _, data, packing = PackedWeight.quantize(normal(N, K), "int4").operands_for(x, "x")
    with pytest.raises(ValueError, match="weight is not the"):
        torch.ops.jitgemm.linear(x, data[:-128], None, None, None, False, packing)
