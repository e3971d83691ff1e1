"""What the package knows of an array, which is all but its address."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from jitgemm import _native
from jitgemm._types import TYPES

Shape = tuple[int, ...]

CUDA_DEVICE_TYPES = (2, 13)  # DLPack's numbers for device memory and for managed memory
_TYPE_NAMES = {(kind.dlpack_code, kind.bits, 1): name for name, kind in TYPES.items()}


class Packing(NamedTuple):
    """What packed weights do not tell of themselves. Operators take it as text."""

    type: str  # a constant of jitgemm_type
    scaling: str  # likewise of jitgemm_scaling
    dtype: str  # of the activations
    shape: Shape  # [n, k], or [experts, n, k]

    def __str__(self) -> str:
        return " ".join([self.type, self.scaling, self.dtype, *map(str, self.shape)])

    @staticmethod
    def parse(text: str) -> "Packing":
        kind, scaling, dtype, *sizes = text.split()
        return Packing(kind, scaling, dtype, tuple(map(int, sizes)))


class Spec(NamedTuple):
    name: str  # of the argument, for messages
    shape: Shape
    dtype: str
    strides: Shape = ()  # in elements
    slot: int = 0  # its place among the call's arrays
    offset_bytes: int = 0
    packing: Packing | None = None
    expansion: Shape | None = None  # what the array itself was broadcast to

    @property
    def element_bytes(self) -> int:
        return TYPES[self.dtype].bits // 8

    def is_contiguous(self) -> bool:
        """Whether it is row-major without gaps."""
        axes = zip(self.shape, self.strides, contiguous_strides(self.shape), strict=True)
        return 0 in self.shape or all(size == 1 or stride == wanted for size, stride, wanted in axes)

    def span(self) -> range:
        """From its first byte to its last, counted from its address."""
        reaches = [(size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True)]
        low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + 1
        return range(low * self.element_bytes, high * self.element_bytes)

    def transposed(self) -> "Spec":
        (*sizes, rows, columns), (*strides, row_stride, column_stride) = self.shape, self.strides
        return self._replace(shape=(*sizes, columns, rows), strides=(*strides, column_stride, row_stride))

    def unsqueezed(self, axis: int) -> "Spec":
        """`axis` is negative."""
        at = len(self.shape) + 1 + axis
        shape, strides = self.shape, self.strides
        return self._replace(shape=(*shape[:at], 1, *shape[at:]), strides=(*strides[:at], 0, *strides[at:]))

    def broadcast_to(self, shape: Shape) -> "Spec":
        strides = [0 if size == 1 else stride for size, stride in zip(self.shape, self.strides, strict=True)]
        return self._replace(shape=shape, strides=(*[0] * (len(shape) - len(strides)), *strides), expansion=shape)

    def halves(self) -> tuple["Spec", "Spec"]:
        """Along the last axis."""
        width = self.shape[-1] // 2
        first = self._replace(shape=(*self.shape[:-1], width))
        return first, first._replace(offset_bytes=width * self.strides[-1] * self.element_bytes)

    def unpacked(self, packing: str | None) -> "Spec":
        """The weight that these bytes stand for."""
        if packing is None:
            return self
        parsed = Packing.parse(packing)
        return self._replace(shape=parsed.shape, dtype=parsed.dtype, strides=(0,) * len(parsed.shape), packing=parsed)


def contiguous_strides(shape: Shape) -> Shape:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Described(NamedTuple):
    spec: Spec
    device: int


def describe(name: str, handle: object, slot: int = 0) -> Described:
    """`handle` is an array as the extension takes it."""
    try:
        _, (device_type, device), kind, shape, strides, _ = _native.describe(handle)
    except (BufferError, RuntimeError) as error:
        raise TypeError(f"{name} is no strided array in memory: {str(error).splitlines()[0]}") from error
    if device_type not in CUDA_DEVICE_TYPES:
        raise ValueError(f"{name} is not on a CUDA device")
    if kind not in _TYPE_NAMES:
        raise TypeError(f"{name} has a type that is none of {', '.join(TYPES)}")
    spec = Spec(name, shape, _TYPE_NAMES[kind], contiguous_strides(shape) if strides is None else strides, slot)
    return Described(spec, device)


def common_device(arrays: Sequence[Described]) -> int:
    first = arrays[0]
    for array in arrays:
        if array.device != first.device:
            raise ValueError(f"{array.spec.name} is on GPU {array.device}, but {first.spec.name} on GPU {first.device}")
    return first.device
