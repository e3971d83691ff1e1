"""Quantized weights as the library's packing takes them, which is the same for every type of activations."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import torch
from torch import Tensor

E2M1_MAGNITUDES = (0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0)
BLOCK = 128

# Saved weights hold places in these two lists, which therefore only grow at their ends.
TYPES = ("I4", "U4", "I8", "U8", "E2M1", "E4M3")
SCALINGS = ("TENSOR", "CHANNEL", "1X16", "1X32", "1X64", "1X128", "128X128")
_SAVED_VERSION = 1
_SCALE_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
_TENSORS = ("codes", "scales", "zero_points", "tensor_scale", "order")


def divide_up(count: int, size: int) -> int:
    return -(-count // size)


def split_nibbles(pairs: Tensor, count: int) -> Tensor:
    """The first `count` 4-bit codes along the last axis of some bytes, each byte's low half first."""
    return torch.stack([pairs & 15, pairs >> 4], dim=-1).flatten(-2)[..., :count]


def join_nibbles(codes: Tensor) -> Tensor:
    codes = torch.nn.functional.pad(codes & 15, (0, codes.shape[-1] % 2))
    return codes[..., 0::2] | codes[..., 1::2] << 4


@dataclass(frozen=True, eq=False)
class Quantized:
    """A weight of [n, k] or [experts, n, k]. docs/weights.md says which types and scalings go together."""

    type: str  # one of TYPES
    scaling: str  # one of SCALINGS
    k: int
    codes: Tensor  # uint8 [..., n, the bytes of k codes]
    scales: Tensor  # [..., blocks along n, blocks along k]; uint8 for e2m1, whose scales are e8m0 or e4m3
    zero_points: Tensor | None = None  # uint8 [..., n, the bytes of a code for each block]
    tensor_scale: Tensor | None = None  # float32 [...], for NVFP4
    order: Tensor | None = None  # int64 [k]: the column of the weight that each column of the codes is

    def __post_init__(self) -> None:
        if self.codes.ndim not in (2, 3) or self.k < 1 or 0 in self.codes.shape:
            raise ValueError(f"a quantized weight must be [n, k] or [experts, n, k], not {list(self.shape)}")
        *experts, n, k = self.shape
        if self.scaling not in self._scalings():
            raise ValueError(f"weights of {self.type.lower()} cannot have scales by {self.scaling.lower()}")
        rows, columns = self.block
        blocks = divide_up(k, columns)
        self._require("codes", (*experts, n, divide_up(k * self.bits, 8)), torch.uint8)
        scale_dtypes = (torch.uint8,) if self.type == "E2M1" else _SCALE_DTYPES
        self._require("scales", (*experts, divide_up(n, rows), blocks), *scale_dtypes)
        if self.zero_points is not None:
            self._require("zero_points", (*experts, n, divide_up(blocks * self.bits, 8)), torch.uint8)
        if self.scaling == "1X16":
            self._require("tensor_scale", tuple(experts), torch.float32)
        if self.order is not None:
            self._require("order", (k,), torch.int64)
            if not torch.equal(self.order.sort().values, torch.arange(k, device=self.order.device)):
                raise ValueError("order is no permutation of the weight's columns")

    def _scalings(self) -> tuple[str, ...]:
        if self.type == "E2M1":
            return ("1X16", "1X32")
        return ("CHANNEL", "1X32", "1X64", "1X128", *(() if self.is_integer else ("TENSOR", "128X128")))

    def _require(self, name: str, shape: tuple[int, ...], *dtypes: torch.dtype) -> None:
        tensor = getattr(self, name)
        if tensor is None or tensor.shape != shape or tensor.dtype not in dtypes:
            found = "missing" if tensor is None else f"{list(tensor.shape)} of {tensor.dtype}"
            wanted = f"{list(shape)} of {' or '.join(map(str, dtypes))}"
            raise ValueError(f"{name} is {found}, but a weight of {list(self.shape)} needs {wanted}")

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.codes.shape[:-1], self.k)

    @property
    def bits(self) -> int:
        return 4 if self.type in ("I4", "U4", "E2M1") else 8

    @property
    def is_integer(self) -> bool:
        return self.type[0] in "IU"

    @property
    def block(self) -> tuple[int, int]:
        """The rows and columns that share a scale."""
        if self.scaling in ("TENSOR", "CHANNEL"):
            return self.shape[-2] if self.scaling == "TENSOR" else 1, self.k
        rows, columns = self.scaling.split("X")
        return int(rows), int(columns)

    def tensors(self) -> dict[str, Tensor]:
        return {name: getattr(self, name) for name in _TENSORS if getattr(self, name) is not None}

    def map(self, change: Callable[[Tensor], Tensor]) -> "Quantized":
        return dataclasses.replace(self, **{name: change(tensor) for name, tensor in self.tensors().items()})

    def saved(self) -> dict[str, Tensor]:
        header = [_SAVED_VERSION, TYPES.index(self.type), SCALINGS.index(self.scaling), self.k]
        return {"header": torch.tensor(header, device="cpu"), **self.tensors()}

    @staticmethod
    def from_saved(state: Mapping[str, Tensor], prefix: str) -> "Quantized":
        for name in ("header", "codes", "scales"):
            if prefix + name not in state:
                raise KeyError(f"{prefix + name} is missing, which every saved PackedWeight has")
        match state[prefix + "header"].tolist():
            case [version, int(kind), int(scaling), int(k)] if (
                version == _SAVED_VERSION and 0 <= kind < len(TYPES) and 0 <= scaling < len(SCALINGS)
            ):
                tensors = {name: state[prefix + name] for name in _TENSORS if prefix + name in state}
                return Quantized(TYPES[kind], SCALINGS[scaling], k, **tensors)
        raise ValueError(f"{prefix}header is damaged, or from a later version of jitgemm")

    def scales_for(self, dtype: torch.dtype) -> Tensor:
        """The library wants the scales of integers in the activations' type."""
        if not self.is_integer:
            return self.scales
        scales = self.scales.to(dtype)
        if dtype is torch.float16 and self.scales.dtype is not dtype and (scales.isinf() & ~self.scales.isinf()).any():
            raise ValueError("a scale of the weight is too large for float16 activations")
        return scales

    def _numbers(self, codes: Tensor, count: int) -> Tensor:
        if self.bits == 8:
            return codes.view({"I8": torch.int8, "U8": torch.uint8, "E4M3": torch.float8_e4m3fn}[self.type]).float()
        signed = [*E2M1_MAGNITUDES, *(-magnitude for magnitude in E2M1_MAGNITUDES)]
        table = {"U4": [*range(16)], "I4": [*range(8), *range(-8, 0)], "E2M1": signed}[self.type]
        return torch.tensor(table, dtype=torch.float32, device=codes.device)[split_nibbles(codes, count).int()]

    def _spread(self, per_block: Tensor) -> Tensor:
        (rows, columns), (n, k) = self.block, self.shape[-2:]
        return per_block.repeat_interleave(rows, -2)[..., :n, :].repeat_interleave(columns, -1)[..., :k]

    def dequantize(self, dtype: torch.dtype) -> Tensor:
        values, scales = self._numbers(self.codes, self.k), self.scales_for(dtype)
        if self.is_integer and self.zero_points is not None:
            values -= self._spread(self._numbers(self.zero_points, scales.shape[-1]))
        if self.type == "E2M1":
            scales = scales.view(torch.float8_e4m3fn if self.scaling == "1X16" else torch.float8_e8m0fnu)
        values *= self._spread(scales.float())
        if self.scaling == "1X16" and self.tensor_scale is not None:
            values *= self.tensor_scale[..., None, None]
        return (values if self.order is None else values[..., self.order.argsort()]).to(dtype)


def scaling_of_groups(group_size: int, k: int) -> tuple[str, int]:
    """The library's scaling for groups along k, and how many of its blocks one group is."""
    if group_size >= k:
        return "CHANNEL", 1
    size = math.gcd(group_size, BLOCK)
    if group_size < 1 or size < 32:
        raise ValueError(f"the group size is {group_size}, but must be a multiple of 32")
    return f"1X{size}", group_size // size


def in_groups(
    kind: str, codes: Tensor, scales: Tensor, zero_points: Tensor | None, group_size: int, order: Tensor | None = None
) -> Quantized:
    """From one code in each byte: [..., n, k] of the weights, and [..., n, groups] of the zero points."""
    k = codes.shape[-1]
    scaling, repeats = scaling_of_groups(group_size, k)
    blocks = divide_up(k, group_size // repeats)
    join = join_nibbles if kind in ("I4", "U4") else Tensor.contiguous
    scales = scales.repeat_interleave(repeats, -1)[..., :blocks]
    if zero_points is not None:
        zero_points = join(zero_points.repeat_interleave(repeats, -1)[..., :blocks])
    return Quantized(kind, scaling, k, join(codes), scales, zero_points, order=order)
