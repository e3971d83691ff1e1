"""Reads quantized layers as checkpoints store them. A leading axis of experts is allowed throughout."""

from collections.abc import Mapping

import torch
from torch import Tensor

from jitgemm._quantized import BLOCK, Quantized, divide_up, in_groups, split_nibbles

_FLOATS = (torch.float16, torch.bfloat16, torch.float32)
_AWQ_PLACES = [0, 4, 1, 5, 2, 6, 3, 7]  # where in its word each of eight columns lies


def _require(name: str, tensor: object, *dtypes: torch.dtype, least_rank: int = 2) -> None:
    if not isinstance(tensor, Tensor) or tensor.dtype not in dtypes:
        found = tensor.dtype if isinstance(tensor, Tensor) else type(tensor).__name__
        raise TypeError(f"{name} is {found}, but must be a tensor of {' or '.join(map(str, dtypes))}")
    if tensor.ndim < least_rank or tensor.numel() == 0:
        raise ValueError(f"{name} has the shape {list(tensor.shape)}, but needs {least_rank} axes and some elements")


def _require_shape(name: str, tensor: Tensor, *shape: int) -> None:
    if tensor.shape != shape:
        raise ValueError(f"{name} has the shape {list(tensor.shape)}, but the other tensors call for {list(shape)}")


def _codes_in(words: Tensor, bits: int) -> Tensor:
    """The codes along the last axis of int32 words, lowest bits first, each in a byte of its own."""
    data = words.flatten().contiguous().view(torch.uint8).reshape(*words.shape[:-1], -1)
    return data if bits == 8 else split_nibbles(data, 2 * data.shape[-1])


def _group_size(k: int, groups: int, given: int | None) -> int:
    """Groups are equal, or else of a power of two with a shorter one at the end. Shapes can fit both."""
    if given is not None:
        size = k if given == -1 else given
        if size < 1 or divide_up(k, size) != groups:
            raise ValueError(f"group_size is {given}, but {k} columns have {groups} scales")
        return size
    if groups == 1:
        return k
    sizes = {1 << shift for shift in range(k.bit_length()) if divide_up(k, 1 << shift) == groups}
    if k % groups == 0 and (k // groups % 32 == 0 or not sizes):
        sizes.add(k // groups)
    if len(sizes) != 1:
        raise ValueError(f"{k} columns with {groups} scales do not tell the size of a group: give group_size")
    return sizes.pop()


def _sorted_by_group(g_idx: Tensor, k: int, groups: int, name: str) -> tuple[Tensor | None, int]:
    """The order of the columns that makes each group a run, unless they are in it; and the size of a group."""
    _require(name, g_idx, torch.int32, torch.int64, least_rank=1)
    _require_shape(name, g_idx, k)
    sorted_groups, order = g_idx.long().sort(stable=True)
    size, places = int((g_idx == 0).sum()), torch.arange(k, device=g_idx.device)
    if size == 0 or divide_up(k, size) != groups or not torch.equal(sorted_groups, places // size):
        raise ValueError(f"{name} does not divide the columns into {groups} groups of one size")
    return None if torch.equal(order, places) else order, size


def _with_groups(
    kind: str, codes: Tensor, scales: Tensor, zeros: Tensor | None, g_idx: Tensor | None, group_size: int | None
) -> Quantized:
    k, groups = codes.shape[-1], scales.shape[-1]
    if g_idx is None:
        return in_groups(kind, codes, scales, zeros, _group_size(k, groups, group_size))
    order, size = _sorted_by_group(g_idx.to(codes.device), k, groups, "g_idx")
    return in_groups(kind, codes if order is None else codes[..., order], scales, zeros, size, order)


def awq(qweight: Tensor, scales: Tensor, qzeros: Tensor, group_size: int | None) -> Quantized:
    _require("qweight", qweight, torch.int32)
    _require("scales", scales, *_FLOATS)
    _require("qzeros", qzeros, torch.int32)
    *experts, _, words = qweight.shape
    _require_shape("scales", scales, *experts, scales.shape[-2], 8 * words)
    _require_shape("qzeros", qzeros, *experts, scales.shape[-2], words)
    codes, zeros = (_codes_in(t, 4).unflatten(-1, (-1, 8))[..., _AWQ_PLACES].flatten(-2).mT for t in (qweight, qzeros))
    return _with_groups("U4", codes, scales.mT, zeros, None, group_size)


def gptq(
    qweight: Tensor, scales: Tensor, qzeros: Tensor, g_idx: Tensor | None, group_size: int | None, version: int
) -> Quantized:
    _require("qweight", qweight, torch.int32)
    _require("scales", scales, *_FLOATS)
    _require("qzeros", qzeros, torch.int32)
    if version not in (1, 2):
        raise ValueError(f"version is {version!r}: use 1, or 2 for a checkpoint_format of gptq_v2")
    *experts, _, n = qweight.shape
    bits = 32 * qzeros.shape[-1] // n
    if bits not in (4, 8):
        raise ValueError(f"qzeros has {qzeros.shape[-1]} words for {n} columns, which is neither 4 nor 8 bits each")
    _require_shape("scales", scales, *experts, scales.shape[-2], n)
    _require_shape("qzeros", qzeros, *experts, scales.shape[-2], n * bits // 32)
    zeros = _codes_in(qzeros, bits).mT + (1 if version == 1 else 0)  # the first version stores them less one
    g_idx = None if g_idx is None or g_idx.numel() == 0 else g_idx
    return _with_groups(f"U{bits}", _codes_in(qweight.mT, bits), scales.mT, zeros, g_idx, group_size)


def mxfp4(blocks: Tensor, scales: Tensor) -> Quantized:
    _require("blocks", blocks, torch.uint8, least_rank=3)
    _require("scales", scales, torch.uint8, torch.float8_e8m0fnu)
    _require_shape("blocks", blocks, *scales.shape, 16)
    return Quantized("E2M1", "1X32", 32 * scales.shape[-1], blocks.flatten(-2), scales.view(torch.uint8))


def nvfp4(weight: Tensor, scales: Tensor, tensor_scale: Tensor) -> Quantized:
    _require("weight", weight, torch.uint8, torch.float4_e2m1fn_x2)
    _require("scales", scales, torch.float8_e4m3fn)
    _require("tensor_scale", tensor_scale, *_FLOATS, least_rank=0)
    experts, k = weight.shape[:-2], 2 * weight.shape[-1]
    _require_shape("scales", scales, *weight.shape[:-1], divide_up(k, 16))
    if tensor_scale.numel() not in (1, experts.numel()):
        raise ValueError(f"tensor_scale has {tensor_scale.numel()} elements, but must have one for each matrix")
    tensor_scale = tensor_scale.float().flatten().expand(experts.numel()).reshape(experts)
    return Quantized("E2M1", "1X16", k, weight.view(torch.uint8), scales.view(torch.uint8), None, tensor_scale)


def _as_matrix(scales: Tensor, experts: torch.Size) -> Tensor:
    """A tensor's scale, and those of channels, are often stored with fewer axes."""
    if scales.numel() == 1:
        return scales.reshape(1, 1).expand(*experts, 1, 1)
    return scales.reshape(*scales.shape, *[1] * (len(experts) + 2 - scales.ndim))


def fp8(weight: Tensor, scales: Tensor, group_size: int | None) -> Quantized:
    _require("weight", weight, torch.float8_e4m3fn)
    _require("scales", scales, *_FLOATS, torch.float8_e8m0fnu, least_rank=0)
    *experts, n, k = weight.shape
    scales = _as_matrix(scales if scales.dtype in _FLOATS else scales.float(), weight.shape[:-2])
    codes = weight.view(torch.uint8)
    if scales.shape == (*experts, 1, 1):
        return Quantized("E4M3", "TENSOR", k, codes, scales)
    if scales.shape[:-1] == (*experts, n):
        return _with_groups("E4M3", codes, scales, None, None, group_size)
    _require_shape("scales", scales, *experts, divide_up(n, BLOCK), divide_up(k, BLOCK))
    return Quantized("E4M3", "128X128", k, codes, scales)


def _compressed_integers(layer: Mapping[str, Tensor], group_size: int | None) -> Quantized:
    """Packed integers are stored with half their range added. Their zero points are too, and are packed along n."""
    zeros = layer.get("weight_zero_point")
    if "weight_packed" in layer:
        n, k = layer["weight_shape"].tolist()[-2:]
        words = layer["weight_packed"]
        _require("weight_packed", words, torch.int32)
        bits = 4 if words.shape[-1] == divide_up(k, 8) else 8
        _require_shape("weight_packed", words, *words.shape[:-2], n, divide_up(k * bits, 32))
        codes = _codes_in(words, bits)[..., :k] ^ 1 << bits - 1
        if zeros is not None and zeros.dtype is torch.int32:
            zeros = (_codes_in(zeros.mT, bits).mT[..., :n, :] ^ 1 << bits - 1).view(torch.int8)
    else:
        _require("weight", layer["weight"], torch.int8, torch.float8_e4m3fn)
        bits, codes = 8, layer["weight"].view(torch.uint8)

    _require("weight_scale", layer["weight_scale"], *_FLOATS, least_rank=0)
    scales = _as_matrix(layer["weight_scale"], codes.shape[:-2])
    shape = (*codes.shape[:-1], scales.shape[-1])
    if scales.shape[-2:] != (1, 1):
        _require_shape("weight_scale", scales, *shape)
    if zeros is not None:
        _require("weight_zero_point", zeros, torch.int8, least_rank=0)
        zeros = _as_matrix(zeros, codes.shape[:-2])
        _require_shape("weight_zero_point", zeros, *scales.shape)
        zeros = zeros.view(torch.uint8).expand(shape)
    g_idx = layer.get("weight_g_idx")
    g_idx = None if g_idx is None or bool((g_idx == -1).all()) else g_idx  # -1 stands for "not reordered"
    return _with_groups(f"I{bits}", codes, scales.expand(shape), zeros, g_idx, group_size)


def compressed_tensors(state: Mapping[str, Tensor], prefix: str, group_size: int | None) -> Quantized:
    names = ("", "_packed", "_scale", "_global_scale", "_zero_point", "_g_idx", "_shape")
    layer = {f"weight{name}": state[f"{prefix}weight{name}"] for name in names if f"{prefix}weight{name}" in state}
    packed = layer.get("weight_packed")
    is_fp4 = packed is not None and packed.dtype is torch.uint8
    for name in ("weight_scale", "weight" if packed is None else "weight_packed" if is_fp4 else "weight_shape"):
        if name not in layer:
            raise KeyError(f"{prefix}{name} is missing")
    scales = layer["weight_scale"]
    if packed is not None and is_fp4:
        if "weight_global_scale" in layer:  # unlike Model Optimizer's, it divides the weights
            return nvfp4(packed, scales, 1 / layer["weight_global_scale"].float())
        return mxfp4(packed.unflatten(-1, (-1, 16)), scales)
    if packed is None and layer["weight"].dtype is torch.float8_e4m3fn:
        return fp8(layer["weight"], scales, group_size)
    return _compressed_integers(layer, group_size)
