"""Checks each function's arguments, and gives the shapes and types of its results.

Only shapes and types are read, so this also serves PyTorch's fake tensors, whose sizes may be symbols.
"""

from collections.abc import Sequence
from typing import NamedTuple

from jitgemm import _programs
from jitgemm._specs import Shape, Spec
from jitgemm._types import BYTES, FLOATS, FP8, HALVES, WIDE_FLOATS

BLOCK = 128  # the elements along K that share a block scale


class Result(NamedTuple):
    shape: Shape
    dtype: str


def _require_type(spec: Spec, allowed: Sequence[str], circumstance: str = "") -> None:
    if spec.dtype not in allowed:
        raise TypeError(f"{spec.name} is {spec.dtype}, but{circumstance} must be {' or '.join(allowed)}")


def _require_shape(spec: Spec, pattern: Sequence[int | str]) -> None:
    """A name in the pattern stands for any size."""
    if len(spec.shape) != len(pattern) or any(
        not isinstance(wanted, str) and size != wanted for size, wanted in zip(spec.shape, pattern, strict=False)
    ):
        raise ValueError(f"{spec.name} has the shape {list(spec.shape)}, but must be [{', '.join(map(str, pattern))}]")


def _require_broadcast(spec: Spec, shape: Shape) -> None:
    pairs = zip(spec.shape[::-1], shape[::-1], strict=False)
    if len(spec.shape) > len(shape) or any(size != 1 and size != wanted for size, wanted in pairs):
        raise ValueError(f"{spec.name} has the shape {list(spec.shape)}, which does not broadcast to {list(shape)}")


def _require_axes(spec: Spec) -> None:
    if not spec.shape:
        raise ValueError(f"{spec.name} has no dimensions")


def _require_pair(a: Spec, b: Spec) -> None:
    _require_type(a, (*FLOATS, *BYTES))
    _require_type(b, FP8 if a.dtype in FP8 else BYTES if a.dtype in BYTES else (a.dtype,))


def _result_types(a: Spec) -> Sequence[str]:
    if a.dtype in BYTES:
        return ("int32", "int8", *HALVES, "float32")
    return (a.dtype,) if a.dtype in ("float32", "float64") else (*HALVES, "float32", *FP8)


def _checked_out_dtype(dtype: str, allowed: Sequence[str], a: Spec) -> str:
    if dtype not in allowed:
        raise TypeError(f"out_dtype is {dtype}, but for an a of {a.dtype} it must be {' or '.join(allowed)}")
    return dtype


def batch_shape(a: Spec, b: Spec) -> Shape:
    own, other = a.shape[:-2], b.shape[:-2]
    own, other = (1,) * (len(other) - len(own)) + own, (1,) * (len(own) - len(other)) + other
    if any(size != 1 and wanted != 1 and size != wanted for size, wanted in zip(own, other, strict=True)):
        raise ValueError(f"the batches of a, {list(a.shape)}, and of b, {list(b.shape)}, do not broadcast")
    return tuple(wanted if size == 1 else size for size, wanted in zip(own, other, strict=True))


def matmul(a: Spec, b: Spec, *operands: Spec, epilogue: str | None, out_dtypes: str | None) -> list[Result]:
    """`out_dtypes` has a word for each matrix among the results, or one for all. "-" leaves the choice."""
    _require_axes(a)
    _require_axes(b)
    _require_pair(a, b)
    _require_shape(b, (*b.shape[:-2], a.shape[-1], *b.shape[1:][-1:]))
    shape = (*batch_shape(a, b), *a.shape[-2:-1], *b.shape[1:][-1:])
    if operands and epilogue is None:
        raise ValueError("operands are given, but no epilogue")
    for operand in operands:
        _require_type(operand, FLOATS)
        _require_broadcast(operand, shape)

    outputs = _programs.parse(epilogue or "acc").results
    count = sum(not output.is_amax for output in outputs)
    words = (out_dtypes or "-").split()
    if len(words) not in (1, count):
        raise ValueError(f"out_dtype has {len(words)} types, for {count} matrices")
    standard = a.dtype if a.dtype in WIDE_FLOATS else "bfloat16" if a.dtype in FP8 or epilogue else "int32"
    dtypes = iter([standard if word == "-" else word for word in words] * count)
    results = []
    for output in outputs:
        if output.is_amax:
            results.append(Result((), "float32"))
        else:
            allowed = FLOATS if output.operand else _result_types(a)
            results.append(Result(shape, _checked_out_dtype(next(dtypes), allowed, a)))
    return results


def _require_weight(weight: Spec, x: Spec, pattern: Sequence[int | str]) -> None:
    _require_type(weight, (x.dtype,))
    _require_shape(weight, pattern)


def _require_bias(bias: Spec | None, x: Spec, pattern: Sequence[int | str]) -> None:
    if bias is not None:
        _require_type(bias, (x.dtype, "float32") if x.dtype in HALVES else (x.dtype,))
        _require_shape(bias, pattern)


def linear(
    x: Spec,
    weight: Spec,
    bias: Spec | None,
    residual: Spec | None,
    *,
    activation: str | None,
    gated: bool,
    packing: str | None,
) -> list[Result]:
    weight = weight.unpacked(packing)
    _require_axes(x)
    _require_type(x, HALVES if gated else WIDE_FLOATS, " with a gate" if gated else "")
    _require_weight(weight, x, ("2n" if gated else "n", x.shape[-1]))
    channels = weight.shape[0]
    if gated and channels % 2 != 0:
        raise ValueError(f"weight has {channels} rows, which a gate and an up projection cannot share")
    _require_bias(bias, x, (channels,))
    shape = (*x.shape[:-1], channels // 2 if gated else channels)
    if residual is None:
        return [Result(shape, x.dtype)]
    _require_type(residual, (x.dtype, "float32") if x.dtype in HALVES else (x.dtype,))
    _require_broadcast(residual, shape)
    return [Result(shape, residual.dtype)]


def _scalings(scale: Spec, channels: int, k: int, is_b: bool) -> list[str]:
    """Every kind that a scale's shape can be, since small shapes fit several."""
    shape = scale.shape[::-1] if is_b else scale.shape
    depth = (k + BLOCK - 1) // BLOCK
    kinds = {
        "SCALE_TENSOR": (1,) * len(shape),
        "SCALE_CHANNEL": (channels, 1),
        "SCALE_1X128": (channels, depth),
        "SCALE_128X128": ((channels + BLOCK - 1) // BLOCK, depth),
    }
    found = [kind for kind, wanted in kinds.items() if shape == wanted]
    if not found:
        shapes = [str(list(wanted[::-1] if is_b else wanted)) for wanted in list(kinds.values())[1:]]
        raise ValueError(
            f"{scale.name} has the shape {list(scale.shape)}, but must have one element or be {' or '.join(shapes)}"
        )
    return found


def scalings(a: Spec, b: Spec, scale_a: Spec, scale_b: Spec) -> tuple[str, str]:
    """The constants of jitgemm_scaling. Either both inputs have block scales, or neither does."""
    (m, k), n = a.shape, b.shape[1]
    for of_a in _scalings(scale_a, m, k, False):
        for of_b in _scalings(scale_b, n, k, True):
            if of_a.endswith("X128") == of_b.endswith("X128"):
                return of_a, of_b
    raise ValueError("only one of scale_a and scale_b is by blocks: both or neither must be")


def scaled_mm(
    a: Spec, b: Spec, scale_a: Spec, scale_b: Spec, bias: Spec | None, *, out_dtype: str | None
) -> list[Result]:
    _require_type(a, (*FP8, *BYTES))
    _require_pair(a, b)
    _require_shape(a, ("m", "k"))
    _require_shape(b, (a.shape[1], "n"))
    _require_type(scale_a, ("float32",))
    _require_type(scale_b, ("float32",))
    scalings(a, b, scale_a, scale_b)
    if bias is not None:
        _require_type(bias, (*HALVES, "float32"))
        _require_shape(bias, (b.shape[1],))
    dtype = out_dtype or (a.dtype if a.dtype in FP8 else "bfloat16")
    allowed = [allowed for allowed in _result_types(a) if allowed != "int32"]
    return [Result((a.shape[0], b.shape[1]), _checked_out_dtype(dtype, allowed, a))]


def grouped_mm(a: Spec, b: Spec, ends: Spec, *, packing: str | None) -> list[Result]:
    b = b.unpacked(packing).transposed() if packing else b
    _require_type(a, WIDE_FLOATS)
    _require_shape(a, ("m", "k"))
    _require_weight(b, a, ("groups", a.shape[1], "n"))
    _require_type(ends, ("int32",))
    _require_shape(ends, b.shape[:1])
    return [Result((a.shape[0], b.shape[2]), a.dtype)]


def moe(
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
) -> list[Result]:
    gate_up, down = gate_up.unpacked(gate_up_packing), down.unpacked(down_packing)
    _require_type(x, (*HALVES, "float32"))
    _require_shape(x, ("tokens", "hidden"))
    tokens, hidden = x.shape
    _require_weight(down, x, ("experts", hidden, "intermediate"))
    experts, _, intermediate = down.shape
    _require_weight(gate_up, x, (experts, f"{2 * intermediate} or {intermediate}", hidden))
    if gate_up.shape[1] != intermediate:
        _require_shape(gate_up, (experts, 2 * intermediate, hidden))
        _require_type(x, HALVES, " with a gate")
    _require_type(expert_ids, ("int32", "int64"))
    _require_shape(expert_ids, (tokens, "top_k"))
    _require_type(expert_weights, (*HALVES, "float32"))
    _require_shape(expert_weights, expert_ids.shape)
    _require_bias(gate_up_bias, x, gate_up.shape[:2])
    _require_bias(down_bias, x, (experts, hidden))
    return [Result(x.shape, x.dtype)]
