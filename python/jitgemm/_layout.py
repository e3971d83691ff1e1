"""From strided arrays to the fields of the library's matrices and operands."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from jitgemm._specs import Packing, Spec
from jitgemm._types import TYPES

Fields = dict[str, object]


class NeedsCopy(Exception):
    """The library's fields cannot express an array's strides."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec


class Axis(NamedTuple):
    size: int
    stride: int  # 0 where the size leaves it no meaning


class Matrices(NamedTuple):
    """An array as a batch of matrices."""

    spec: Spec
    batch: Axis
    rows: Axis
    columns: Axis


def _merge(spec: Spec, axes: slice) -> Axis:
    """Several axes as one."""
    size = math.prod(spec.shape[axes])
    moving = [axis for axis in map(Axis, spec.shape[axes], spec.strides[axes]) if axis.size != 1]
    if 0 in spec.shape or not moving:
        return Axis(size, 0)
    is_even = all(outer.stride == inner.size * inner.stride for outer, inner in itertools.pairwise(moving))
    if not is_even or moving[-1].stride < 0:
        raise NeedsCopy(spec)
    return Axis(size, moving[-1].stride)


def fold(spec: Spec, batch_axes: int) -> Matrices:
    """So many leading axes become the batch, the last one the columns, and those between the rows."""
    parts = (slice(batch_axes), slice(batch_axes, -1), slice(-1, None))
    return Matrices(spec, *(_merge(spec, part) for part in parts))


def _leading_dimension(lines: Axis, along: Axis) -> int | None:
    """0 for packed, and None if the lines are not runs of elements that lie apart."""
    if lines.size == 0 or along.size == 0:
        return 0
    if along.size > 1 and along.stride != 1:
        return None
    return 0 if lines.size == 1 else lines.stride if lines.stride >= along.size else None


def pointer(spec: Spec) -> tuple[int, int]:
    return spec.slot, spec.offset_bytes


def packed_fields(prefix: str, packing: Packing) -> Fields:
    order = "PACKED_V1" if packing.type[0] in "IU" else "PACKED_V2"
    return {f"{prefix}.type": packing.type, f"{prefix}.order": order, f"{prefix}_scales.scaling": packing.scaling}


def matrix_fields(prefix: str, matrices: Matrices, orders: Sequence[str] = ("ROW_MAJOR", "COL_MAJOR")) -> Fields:
    """Of a jitgemm_input or jitgemm_output, in the first of `orders` that fits."""
    spec, batch, rows, columns = matrices
    if spec.packing:
        return {f"{prefix}.data": pointer(spec), **packed_fields(prefix, spec.packing)} | (
            {f"{prefix}.batch_stride": "BROADCAST"} if len(spec.packing.shape) == 2 and batch.size > 1 else {}
        )
    for order in orders:
        ld = _leading_dimension(rows, columns) if order == "ROW_MAJOR" else _leading_dimension(columns, rows)
        if ld is not None:
            is_repeated = batch.size > 1 and batch.stride == 0 and 0 not in spec.shape
            return {
                f"{prefix}.data": pointer(spec),
                f"{prefix}.type": TYPES[spec.dtype].constant,
                f"{prefix}.order": order,
                f"{prefix}.ld": ld,
                f"{prefix}.batch_stride": "BROADCAST" if is_repeated else batch.stride,
            }
    raise NeedsCopy(spec)


def operand_fields(name: str, matrices: Matrices, own_rank: int) -> Fields:
    """Of a jitgemm_operand beside a row-major D.

    An axis of size 1 could count either way. It counts as the operand's if the operand had it before broadcasting,
    so that a residual is a matrix, and a bias a column, at every size.
    """
    spec, batch, rows, columns = matrices
    has_rows = rows.stride != 0 if rows.size > 1 else own_rank >= 2
    has_columns = columns.stride != 0 if columns.size > 1 else own_rank >= 1
    fields: Fields = {"name": name.encode(), "data": pointer(spec), "type": TYPES[spec.dtype].constant}
    if (has_rows and has_columns) or (0 in spec.shape and own_rank >= 2):
        matrix = matrix_fields("", matrices, ["ROW_MAJOR"])
        return fields | {"extent": "EXTENT_MATRIX", "ld": matrix[".ld"], "batch_stride": matrix[".batch_stride"]}
    if max(rows.stride, columns.stride) > 1:
        raise NeedsCopy(spec)
    extent = "EXTENT_ROW" if has_rows else "EXTENT_COLUMN" if has_columns else "EXTENT_SCALAR"
    return fields | {"extent": extent, "batch_stride": batch.stride}


def require_contiguous(spec: Spec) -> Spec:
    if not spec.is_contiguous():
        raise NeedsCopy(spec)
    return spec
