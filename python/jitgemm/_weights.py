"""PackedWeight."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import torch
from torch import Tensor, nn

from jitgemm import _checkpoints, _engine, _native, _quantize, _tensors, _torch
from jitgemm._engine import Array
from jitgemm._functions import Packed, linear
from jitgemm._layout import Fields
from jitgemm._quantized import Quantized
from jitgemm._specs import Packing, describe
from jitgemm._types import HALVES, TYPES, name_of

Format = Literal["int4", "int8", "fp8", "mxfp4", "nvfp4"]


def _source_fields(name: str, slot: int, kind: str | None, ld: int) -> Fields:
    """A contiguous [n, columns] is the column-major matrix that the library takes."""
    return {f"{name}.data": (slot, 0), f"{name}.type": kind, f"{name}.order": "COL_MAJOR", f"{name}.ld": ld}


def _pack(source: Quantized, packing: Packing, target: Tensor) -> None:
    """Queues the packing on the target's GPU."""
    per_byte = 8 // source.bits
    scales = source.scales_for(_tensors.DTYPES[packing.dtype])
    floats = {"1X16": "E4M3", "1X32": "E8M0"} if source.type == "E2M1" else {}
    fields = _engine.packing_fields(packing) | {"b.data": (0, 0)}
    fields |= _source_fields("weights", 1, source.type, source.codes.shape[-1] * per_byte)
    fields |= _source_fields("scales", 2, floats.get(source.scaling) or TYPES[name_of(scales.dtype)].constant, 0)
    arrays = [target, source.codes, scales]
    if source.is_integer and source.zero_points is not None:
        fields |= _source_fields("extras", 3, source.type, source.zero_points.shape[-1] * per_byte)
        arrays.append(source.zero_points)
    elif source.scaling == "1X16" and source.tensor_scale is not None:
        fields |= _source_fields("extras", 3, "F32", 0)
        arrays.append(source.tensor_scale)
    call = _native.create_call("pack", describe("the PackedWeight", target).device, fields, None, ())
    _tensors.pack(call, tuple(array.to(target.device).contiguous() for array in arrays))


class PackedWeight(nn.Module, Packed):
    """A quantized weight of [n, k] or [experts, n, k], for `linear`, `grouped_mm` and `moe`.

    It is a module, so it follows `.to()`, and is part of its parent's `state_dict()`. The GPU holds only the packed
    bytes. They depend on the activations' type, so the codes and scales that they are made from stay in host memory.

    Each constructor takes `dtype`, the activations' type. By default it is the weight's or the scales' if that has 16
    bits, and else bfloat16. A call with the other type packs a second copy, which `.to(dtype)` avoids.
    """

    def __init__(self, source: Quantized, dtype: torch.dtype | None = None) -> None:
        super().__init__()
        is_half = name_of(source.scales.dtype) in HALVES
        self.dtype = dtype or (source.scales.dtype if is_half else torch.bfloat16)
        if not isinstance(self.dtype, torch.dtype) or not self.dtype.is_floating_point:
            raise TypeError(f"dtype is {dtype!r}, but must be the activations' type, such as torch.bfloat16")
        self.device = source.codes.device
        self.shape = torch.Size(source.shape)
        self._source = source.map(lambda tensor: tensor.detach())
        self._packed: dict[str, tuple[Tensor, str]] = {}  # the bytes and their Packing, by the activations' type
        self._order: Tensor | None = None
        self._place()
        self._keep(source)

    @classmethod
    def quantize(
        cls, weight: Tensor, format: Format, group_size: int | None = None, *, dtype: torch.dtype | None = None
    ) -> "PackedWeight":
        """Rounds each element to the nearest value of the format, on the weight's device.

        `group_size` elements of a row share a scale: a multiple of 32, or -1 for the whole row. The default is 128
        for integers, and the whole row for "fp8". "mxfp4" and "nvfp4" have their own. "int4" also has zero points.
        """
        return cls(_quantize.quantize(weight, format, group_size), dtype or weight.dtype)

    @classmethod
    def from_awq(
        cls,
        qweight: Tensor,
        scales: Tensor,
        qzeros: Tensor,
        *,
        group_size: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> "PackedWeight":
        """AWQ's GEMM format: int32 [k, n/8], [groups, n] and int32 [groups, n/8].

        `group_size` is needed, here and below, only where the shapes leave it open.
        """
        return cls(_checkpoints.awq(qweight, scales, qzeros, group_size), dtype)

    @classmethod
    def from_gptq(
        cls,
        qweight: Tensor,
        scales: Tensor,
        qzeros: Tensor,
        g_idx: Tensor | None = None,
        *,
        version: Literal[1, 2] = 1,
        group_size: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> "PackedWeight":
        """GPTQ of 4 or 8 bits: int32 [k * bits/32, n], [groups, n], int32 [groups, n * bits/32], and each k's group.

        `version` is 2 where the checkpoint_format is "gptq_v2". If g_idx is not sorted, each call first reorders x.
        """
        return cls(_checkpoints.gptq(qweight, scales, qzeros, g_idx, group_size, version), dtype)

    @classmethod
    def from_mxfp4(cls, blocks: Tensor, scales: Tensor, *, dtype: torch.dtype | None = None) -> "PackedWeight":
        """uint8 [..., n, k/32, 16] and [..., n, k/32]."""
        return cls(_checkpoints.mxfp4(blocks, scales), dtype)

    @classmethod
    def from_nvfp4(
        cls, weight: Tensor, scales: Tensor, tensor_scale: Tensor, *, dtype: torch.dtype | None = None
    ) -> "PackedWeight":
        """Model Optimizer's weight, weight_scale and weight_scale_2: uint8 [..., n, k/2] and e4m3 [..., n, k/16]."""
        return cls(_checkpoints.nvfp4(weight, scales, tensor_scale), dtype)

    @classmethod
    def from_fp8(
        cls, weight: Tensor, scales: Tensor, *, group_size: int | None = None, dtype: torch.dtype | None = None
    ) -> "PackedWeight":
        """e4m3 [..., n, k], and what multiplies it, which checkpoints call weight_scale or weight_scale_inv.

        There is a scale for the tensor, each row, each group of a row, or each block of 128 x 128.
        """
        return cls(_checkpoints.fp8(weight, scales, group_size), dtype)

    @classmethod
    def from_compressed_tensors(
        cls,
        state: Mapping[str, Tensor],
        prefix: str = "",
        *,
        group_size: int | None = None,
        dtype: torch.dtype | None = None,
    ) -> "PackedWeight":
        """The layer whose tensors are `prefix` + "weight_packed", "weight_scale" and so on.

        It has integers of 4 or 8 bits, fp8, NVFP4 or MXFP4. Activations keep their 16 bits.
        """
        return cls(_checkpoints.compressed_tensors(state, prefix, group_size), dtype)

    @classmethod
    def from_state_dict(
        cls,
        state: Mapping[str, Tensor],
        prefix: str = "",
        *,
        dtype: torch.dtype | None = None,
        device: torch.device | str | None = None,
    ) -> "PackedWeight":
        """The weight whose `state_dict()` that is, or is part of. `prefix` ends with its dot."""
        weight = cls(Quantized.from_saved(state, prefix), dtype)
        return weight if device is None else weight.to(device)

    def dequantize(self) -> Tensor:
        """The weight as a tensor, of its dtype and on its device. It needs no GPU."""
        return self._source.map(lambda tensor: tensor.to(self.device)).dequantize(self.dtype)

    # ---- Packing ----

    def _keep(self, source: Quantized) -> None:
        """A copy, so that later changes to the caller's tensors do not count."""
        self._source = source.map(lambda t: t.detach().to("cpu", memory_format=torch.contiguous_format, copy=True))

    def _pack_for(self, dtype: str, target: Tensor | None = None) -> None:
        source = self._source
        packing = Packing(source.type, f"SCALE_{source.scaling}", dtype, source.shape)
        if target is None:
            with torch.inference_mode(False):  # so that autograd may save it later
                target = torch.empty(_engine.packed_bytes(packing), dtype=torch.uint8, device=self.device)
        _pack(source, packing, target)
        self._packed[dtype] = (target, str(packing))

    def _place(self) -> None:
        self._packed = {}
        order = self._source.order
        with torch.inference_mode(False):
            self._order = None if order is None else order.to(self.device, copy=True)
        if self.device.type == "cuda" and name_of(self.dtype) in HALVES:
            self._pack_for(name_of(self.dtype))

    def operands_for(self, x: Array, name: str) -> tuple[Array, Array, str]:
        is_tensor = isinstance(x, Tensor)
        dtype = name_of(_torch.compute_dtype(x) if is_tensor else getattr(x, "dtype", type(x)))
        if dtype not in self._packed:
            if dtype not in HALVES:
                raise TypeError(f"{name} is {dtype}, but with a PackedWeight it must be float16 or bfloat16")
            if torch.compiler.is_compiling() or (
                self.device.type == "cuda" and torch.cuda.is_current_stream_capturing()
            ):
                raise RuntimeError(f"the PackedWeight is not packed for {dtype}: move it there with .to() beforehand")
            self._pack_for(dtype)
        if self._order is not None:
            if not is_tensor or x.shape[-1:] != self._order.shape:
                raise ValueError(f"{name} must be a tensor of [..., {self.shape[-1]}], since the weight has a g_idx")
            x = x.index_select(-1, self._order)
        return x, *self._packed[dtype]

    # ---- As a module ----

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> "PackedWeight":
        moved = fn(torch.empty(0, dtype=self.dtype, device=self.device))
        if (moved.dtype, moved.device) != (self.dtype, self.device):
            self.dtype, self.device = moved.dtype, moved.device
            self._place()
        return self

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        destination.update({prefix + name: tensor for name, tensor in self._source.saved().items()})

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: object,
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """In place, as for a parameter, so captured graphs see the new weights."""
        own = self._source.saved()
        missing = [prefix + name for name in own if prefix + name not in state_dict]
        unexpected_keys += [key for key in state_dict if key.startswith(prefix) and key[len(prefix) :] not in own]
        missing_keys += missing
        if missing:
            return
        source = Quantized.from_saved(state_dict, prefix)
        if _summary(source) != _summary(self._source):
            error_msgs.append(f"{prefix}codes is a weight of {_summary(source)}, not of {_summary(self._source)}")
            return
        self._keep(source)
        if self._order is not None and source.order is not None:
            self._order.copy_(source.order)
        for dtype, (data, _) in self._packed.items():
            self._pack_for(dtype, data)

    def extra_repr(self) -> str:
        return f"{_summary(self._source)}, dtype={self.dtype}"

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        """For a model that hands a layer's `weight` to PyTorch. Any function but linear gets it dequantized."""
        if function is nn.functional.linear and not kwargs and not isinstance(args[0], cls):
            return linear(*args)
        args, kwargs = torch.utils._pytree.tree_map_only(cls, cls.dequantize, (tuple(args), kwargs or {}))
        return function(*args, **kwargs)


def _summary(source: Quantized) -> str:
    extras = "".join(f", with {name}" for name in ("zero_points", "order") if name in source.tensors())
    return f"{list(source.shape)} {source.type.lower()}, scales by {source.scaling.lower()}{extras}"
