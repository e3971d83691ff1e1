"""Describes each function's call in the library's terms, for arguments that _checks has passed."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jitgemm import _checks, _programs
from jitgemm._layout import Fields, NeedsCopy, fold, matrix_fields, operand_fields, pointer, require_contiguous
from jitgemm._specs import Spec
from jitgemm._types import HALVES, TYPES

_ROW_MAJOR = ["ROW_MAJOR"]


class Lowered(NamedTuple):
    function: Literal["gemm", "moe"]
    fields: Fields
    epilogue: str | None = None
    operands: tuple[Fields, ...] = ()
    products: tuple["Lowered", ...] = ()  # those of a layer of experts, to ask the library about


def _product(a: Spec, b: Spec, d: Spec, epilogue: str | None, operands: dict[str, Spec], is_gated: bool) -> Lowered:
    """d = epilogue(a @ b), with a, b and d shaped as for torch.matmul.

    Batch axes along which b stays the same are folded into m where the other arrays' strides allow, since one large
    product is faster than a batch of small ones.
    """
    batch = _checks.batch_shape(a, b)
    a_is_vector, b_is_vector = len(a.shape) == 1, len(b.shape) == 1

    def like_d(spec: Spec) -> Spec:
        spec = spec.broadcast_to(d.shape)
        spec = spec.unsqueezed(-1) if b_is_vector else spec
        return spec.unsqueezed(-2) if a_is_vector else spec

    a = a.unsqueezed(-2) if a_is_vector else a
    b = b.unsqueezed(-1) if b_is_vector else b
    a, b = a.broadcast_to((*batch, *a.shape[-2:])), b.broadcast_to((*batch, *b.shape[-2:]))

    def with_batch_axes(count: int) -> Lowered:
        unfolded_b = b._replace(shape=b.shape[:count] + b.shape[-2:], strides=b.strides[:count] + b.strides[-2:])
        folded_d = fold(like_d(d), count)
        fields: Fields = {
            "m": folded_d.rows.size,
            "n": folded_d.columns.size,
            "k": a.shape[-1],
            "batch": folded_d.batch.size,
            "gated": is_gated,
            **matrix_fields("d", folded_d, _ROW_MAJOR if epilogue else [*_ROW_MAJOR, "COL_MAJOR"]),
            **matrix_fields("a", fold(a, count)),
            **matrix_fields("b", fold(unfolded_b, count), ["COL_MAJOR", *_ROW_MAJOR]),
        }
        bound = [operand_fields(name, fold(like_d(spec), count), len(spec.shape)) for name, spec in operands.items()]
        return Lowered("gemm", fields, epilogue, tuple(bound))

    fewest = max((axis + 1 for axis in range(len(batch)) if a_is_vector or b.strides[axis] != 0), default=0)
    refusals = []
    for count in range(fewest, len(batch) + 1):
        try:
            return with_batch_axes(count)
        except NeedsCopy as refusal:
            refusals.append(refusal.spec)
    raise NeedsCopy(refusals[0])


def matmul(results: Sequence[Spec], a: Spec, b: Spec, *operands: Spec, epilogue: str | None, **_: object) -> Lowered:
    program = _programs.parse(epilogue or "acc")
    named = {f"x{index}": operand for index, operand in enumerate(operands) if f"x{index}" in program.names}
    written = {output.operand: result for output, result in zip(program.results, results, strict=True)}
    d = written.pop(None)
    return _product(a, b, d, epilogue, named | {str(name): result for name, result in written.items()}, False)


def _biases(bias: Spec | None, is_gated: bool) -> dict[str, Spec]:
    if bias is None:
        return {}
    return dict(zip(("bias", "up_bias"), bias.halves(), strict=True)) if is_gated else {"bias": bias}


def linear(
    results: Sequence[Spec],
    x: Spec,
    weight: Spec,
    bias: Spec | None,
    residual: Spec | None,
    *,
    activation: str | None,
    gated: bool,
    packing: str | None,
) -> Lowered:
    operands = _biases(bias and require_contiguous(bias), gated) | ({"residual": residual} if residual else {})
    epilogue = _programs.layer_text(activation, gated, bias is not None, residual is not None)
    return _product(x, weight.unpacked(packing).transposed(), results[0], epilogue, operands, gated)


def _scale_fields(prefix: str, scale: Spec, scaling: str) -> Fields:
    if not scaling.endswith("X128"):
        return {f"{prefix}.data": pointer(require_contiguous(scale)), f"{prefix}.scaling": scaling}
    matrix = matrix_fields(prefix, fold(scale, 0))
    return {f"{prefix}.{name}": matrix[f"{prefix}.{name}"] for name in ("data", "order", "ld")} | {
        f"{prefix}.scaling": scaling
    }


def scaled_mm(
    results: Sequence[Spec], a: Spec, b: Spec, scale_a: Spec, scale_b: Spec, bias: Spec | None, **_: object
) -> Lowered:
    of_a, of_b = _checks.scalings(a, b, scale_a, scale_b)
    epilogue = _programs.layer_text(None, False, bias is not None, False)
    lowered = _product(a, b, results[0], epilogue, _biases(bias, False), False)
    lowered.fields.update(_scale_fields("a_scales", scale_a, of_a) | _scale_fields("b_scales", scale_b, of_b))
    return lowered


def _grouped(a: Spec, b: Spec, d: Spec, offsets: Spec) -> Fields:
    return {
        "m": d.shape[0],
        "n": d.shape[1],
        "k": a.shape[1],
        "batch": b.shape[0],
        "group_offsets": pointer(offsets),
        **matrix_fields("a", fold(a, 0), _ROW_MAJOR),
        **matrix_fields("b", fold(b, 1), ["COL_MAJOR", *_ROW_MAJOR]),
        **matrix_fields("d", fold(d, 0), _ROW_MAJOR),
    }


def grouped_mm(results: Sequence[Spec], a: Spec, b: Spec, ends: Spec, *, packing: str | None) -> Lowered:
    b = b.unpacked(packing).transposed() if packing else b
    return Lowered("gemm", _grouped(a, b, results[0], require_contiguous(ends)) | {"group_offsets_are_ends": 1})


def _bias_fields(bias: Spec | None) -> Fields:
    """Of a bias that has a row for each expert."""
    if bias is None:
        return {}
    columns = fold(bias.unsqueezed(-2), 1)
    if columns.columns.size > 1 and columns.columns.stride != 1:
        raise NeedsCopy(bias)
    return {
        "bias.data": pointer(bias),
        "bias.type": TYPES[bias.dtype].constant,
        "bias.axis": "PER_COLUMN",
        "bias.batch_stride": columns.batch.stride,
    }


def moe(
    results: Sequence[Spec],
    x: Spec,
    gate_up: Spec,
    down: Spec,
    expert_ids: Spec,
    expert_weights: Spec,
    gate_up_bias: Spec | None,
    down_bias: Spec | None,
    *,
    activation: str | None,
    gate_up_packing: str | None,
    down_packing: str | None,
) -> Lowered:
    gate_up, down = gate_up.unpacked(gate_up_packing).transposed(), down.unpacked(down_packing).transposed()
    (tokens, top_k), (experts, intermediate, hidden) = expert_ids.shape, down.shape
    is_gated = gate_up.shape[2] != intermediate
    epilogue = _programs.layer_text(activation, is_gated, gate_up_bias is not None, False)
    operands = tuple(
        operand_fields(name, fold(bias.unsqueezed(-2), 1), 1) for name, bias in _biases(gate_up_bias, is_gated).items()
    )

    # The library answers queries only about products, so the layer's two are described as docs/experts.md has them.
    # What lies in the workspace is fully aligned, as the result's first byte is, and a query reads no more than that.
    y = results[0]
    wide, narrow = (
        y._replace(shape=(tokens * top_k, width), strides=(math.ceil(width / 16) * 16, 1))
        for width in (hidden, intermediate)
    )
    up = _grouped(wide, gate_up, narrow, y) | {"gated": is_gated}
    if x.dtype in HALVES:
        up |= matrix_fields("a", fold(x, 0), _ROW_MAJOR) | {"a_row_indices": pointer(y), "a_rows": tokens}
    products = {
        "up": Lowered("gemm", up, epilogue, operands),
        "down": Lowered("gemm", _grouped(narrow, down, wide, y) | _bias_fields(down_bias)),
    }
    fields: Fields = {
        "tokens": tokens,
        "hidden": hidden,
        "intermediate": intermediate,
        "experts": experts,
        "top_k": top_k,
        "gated": is_gated,
        "expert_ids": pointer(require_contiguous(expert_ids)),
        "id_bytes": expert_ids.element_bytes,
        **matrix_fields("x", fold(x, 0), _ROW_MAJOR),
        **matrix_fields("y", fold(y, 0), _ROW_MAJOR),
        **matrix_fields("expert_weights", fold(expert_weights, 0)),
    }
    for role, product in products.items():
        own = ("b.", "b_scales.", "bias.")
        fields |= {f"{role}.{name}": value for name, value in product.fields.items() if name.startswith(own)}
    return Lowered("moe", fields, epilogue, operands, tuple(products.values()) if tokens else ())
