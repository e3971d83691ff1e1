"""Quantizes a weight by rounding each element to the nearest value of a format. It needs no calibration and no GPU."""

import dataclasses
from collections.abc import Callable

import torch
from torch import Tensor

from jitgemm._quantized import E2M1_MAGNITUDES, Quantized, divide_up, in_groups, join_nibbles

_CHUNK_ELEMENTS = 1 << 26  # bounds the float32 temporaries
_E4M3_MAX = 448.0
_E2M1_MAX = E2M1_MAGNITUDES[-1]


def _groups(rows: Tensor, size: int) -> Tensor:
    """[n, groups, size] in float32. Zeros pad the last group, and change no scale."""
    return torch.nn.functional.pad(rows.float(), (0, -rows.shape[-1] % size)).unflatten(-1, (-1, size))


def _ungrouped(codes: Tensor, rows: Tensor) -> Tensor:
    return codes.flatten(-2)[:, : rows.shape[-1]]


def _stored_scales(scales: Tensor, dtype: torch.dtype) -> Tensor:
    """Rounded up, so that no weight is clipped, and to the type in which kernels will read them."""
    dtype = torch.float32 if dtype is torch.float64 else dtype
    stored = scales.to(dtype)
    is_short = (stored.float() < scales) | (stored == 0)
    bits = stored.view(torch.int32 if dtype is torch.float32 else torch.int16)
    return (bits + is_short).view(dtype)  # one more in a positive number's bits is the next number


def _int4(rows: Tensor, size: int, _: Tensor) -> Quantized:
    groups = _groups(rows, size)
    low, high = groups.amin(-1, keepdim=True).clamp(max=0), groups.amax(-1, keepdim=True).clamp(min=0)
    scales = _stored_scales(high / 15 - low / 15, rows.dtype)
    zero_points = (-low / scales).round().clamp(0, 15)
    codes = ((groups / scales).round() + zero_points).clamp(0, 15).to(torch.uint8)
    return in_groups("U4", _ungrouped(codes, rows), scales[..., 0], zero_points[..., 0].to(torch.uint8), size)


def _int8(rows: Tensor, size: int, _: Tensor) -> Quantized:
    groups = _groups(rows, size)
    scales = _stored_scales(groups.abs().amax(-1, keepdim=True) / 127, rows.dtype)
    codes = (groups / scales).round().clamp(-127, 127).to(torch.int8).view(torch.uint8)
    return in_groups("I8", _ungrouped(codes, rows), scales[..., 0], None, size)


def _fp8(rows: Tensor, size: int, _: Tensor) -> Quantized:
    groups = _groups(rows, size)
    scales = _stored_scales(groups.abs().amax(-1, keepdim=True) / _E4M3_MAX, torch.float32)
    codes = (groups / scales).clamp(-_E4M3_MAX, _E4M3_MAX).to(torch.float8_e4m3fn).view(torch.uint8)
    return in_groups("E4M3", _ungrouped(codes, rows), scales[..., 0], None, size)


def _e2m1(values: Tensor, rows: Tensor) -> Tensor:
    """To nearest, and on a tie to the even code."""
    magnitudes = torch.tensor(E2M1_MAGNITUDES, dtype=torch.float32, device=values.device)
    midpoints, absolute = (magnitudes[1:] + magnitudes[:-1]) / 2, values.abs().contiguous()
    below, above = (torch.bucketize(absolute, midpoints, out_int32=True, right=right) for right in (False, True))
    codes = torch.where(below % 2 == 0, below, above) + 8 * (values < 0)
    return join_nibbles(_ungrouped(codes.to(torch.uint8), rows))


def _mxfp4(rows: Tensor, size: int, _: Tensor) -> Quantized:
    """As the OCP's microscaling specification has it, a block's largest weight gets e2m1's largest exponent, 2."""
    groups = _groups(rows, size)
    largest = groups.abs().amax(-1, keepdim=True)
    exponents = ((largest.view(torch.int32) >> 23) - 2).clamp(min=0).to(torch.uint8)
    codes = _e2m1(groups / exponents.view(torch.float8_e8m0fnu).float(), rows)
    return Quantized("E2M1", "1X32", rows.shape[-1], codes, exponents[..., 0])


def _nvfp4(rows: Tensor, size: int, largest: Tensor) -> Quantized:
    groups = _groups(rows, size)
    tensor_scale = _stored_scales(largest / (_E2M1_MAX * _E4M3_MAX), torch.float32)
    wanted = groups.abs().amax(-1, keepdim=True) / _E2M1_MAX / tensor_scale
    scales = wanted.clamp(2.0**-9, _E4M3_MAX).to(torch.float8_e4m3fn)
    codes = _e2m1(groups / tensor_scale / scales.float(), rows)
    return Quantized("E2M1", "1X16", rows.shape[-1], codes, scales.view(torch.uint8)[..., 0], None, tensor_scale)


# For each format: what quantizes rows, given the group size and the matrix's largest magnitude; and the standard group
# size, where None is a whole row.
FORMATS: dict[str, tuple[Callable[[Tensor, int, Tensor], Quantized], int | None]] = {
    "int4": (_int4, 128),
    "int8": (_int8, 128),
    "fp8": (_fp8, None),
    "mxfp4": (_mxfp4, 32),
    "nvfp4": (_nvfp4, 16),
}


def require_format(format: object, name: str) -> None:
    if not isinstance(format, str) or format not in FORMATS:
        raise ValueError(f"{name} is {format!r}: use {', '.join(FORMATS)}")


def _joined(parts: list[Quantized], join: Callable[[list[Tensor]], Tensor], kept: str = "") -> Quantized:
    names = parts[0].tensors().keys() - {kept}
    return dataclasses.replace(parts[0], **{name: join([getattr(part, name) for part in parts]) for name in names})


def quantize(weight: Tensor, format: str, group_size: int | None) -> Quantized:
    require_format(format, "format")
    if not isinstance(weight, Tensor) or not weight.is_floating_point() or weight.element_size() < 2:
        raise TypeError("weight must be a tensor of float16, bfloat16, float32 or float64")
    if weight.ndim not in (2, 3) or weight.numel() == 0:
        raise ValueError(f"weight has the shape {list(weight.shape)}, but must be [n, k] or [experts, n, k]")
    quantize_rows, standard = FORMATS[format]
    k = weight.shape[-1]
    if group_size is not None and format.endswith("fp4") and group_size != standard:
        raise ValueError(f"group_size is {group_size}, but that of {format} is always {standard}")
    if group_size is not None and group_size != -1 and group_size < k and (group_size < 1 or group_size % 32):
        raise ValueError(f"group_size is {group_size}, but must be a multiple of 32, or -1 for whole rows")
    size = k if group_size == -1 else group_size or standard or k

    matrices = []
    for matrix in weight.detach().reshape(-1, *weight.shape[-2:]):
        largest = torch.stack(matrix.aminmax()).abs().max().float()
        chunks = matrix.split(divide_up(_CHUNK_ELEMENTS, k))
        matrices.append(_joined([quantize_rows(rows, size, largest) for rows in chunks], torch.cat, "tensor_scale"))
        if not largest.isfinite():
            raise ValueError("weight has elements that are not finite in float32")
    return matrices[0] if weight.ndim == 2 else _joined(matrices, torch.stack)
