"""The public products."""

import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from jitgemm import _dlpack
from jitgemm._engine import GROUPED_MM, LINEAR, MATMUL, MOE, SCALED_MM, Array
from jitgemm._programs import ACTIVATIONS
from jitgemm._types import name_of

if TYPE_CHECKING:
    from jitgemm._weights import PackedWeight

Activation = Literal["relu", "relu2", "gelu", "gelu_tanh", "silu"] | Callable[..., Any]
_SEQUENCES = (tuple, list)


class TracedActivation:
    """An activation that is a program already."""

    def __init__(self, text: str) -> None:
        self.text = text


class Packed:
    """What the functions need of a PackedWeight, which they cannot import without PyTorch."""

    def operands_for(self, x: Array, name: str) -> tuple[Array, Array, str]:
        """x as the weight wants it, the packed bytes, and the text of their Packing. `name` is x's."""
        raise NotImplementedError


def _front(array: Array) -> Any:
    """The module that serves an array: _torch or _dlpack. PyTorch is not imported for a program that has not."""
    if "torch" not in sys.modules or not isinstance(array, sys.modules["torch"].Tensor):
        return _dlpack
    import jitgemm._torch

    return jitgemm._torch


def _require(**arrays: Array) -> None:
    for name, array in arrays.items():
        if array is None:
            raise TypeError(f"{name} is None, not an array")


def _activation_option(front: Any, activation: object, is_gated: bool) -> str | None:
    if activation is None or (isinstance(activation, str) and activation in ACTIVATIONS):
        return activation
    if isinstance(activation, TracedActivation):
        return activation.text
    if not callable(activation):
        raise ValueError(f"activation is {activation!r}: use {', '.join(ACTIVATIONS)}, a function or None")
    traced = front.trace(activation, ("x", "up") if is_gated else ("x",), "activation")
    if traced.is_tuple:
        raise ValueError("activation returns a tuple, not one value")
    return str(traced.text)


def matmul(
    a: Array,
    b: Array,
    *,
    out: Array | None = None,
    out_dtype: object = None,
    epilogue: Callable[..., Any] | None = None,
    operands: Sequence[Array] = (),
) -> Any:
    """As torch.matmul, with any strides. It takes tensors, or any CUDA array by DLPack, and returns a's kind.

    `epilogue` gets an element of the product and of each of `operands`, which broadcast to the product's shape. It
    computes with `jitgemm.ops`, in float32 or for such inputs in float64, and is compiled into the kernel:

        jitgemm.matmul(a, b, epilogue=lambda acc, bias, r: jitgemm.ops.gelu(acc + bias) + r, operands=(bias, r))

    If it returns a tuple, which may hold one `jitgemm.ops.amax(value)`, then so does the call.

    `out_dtype` is the type of the results, or a tuple with one for each matrix. By default it is out's, or else a's;
    but bfloat16 for 8-bit inputs, and int32 for integers without an epilogue. `out` takes a single result.
    """
    if a is None or b is None:
        _require(a=a, b=b)
    if not isinstance(operands, _SEQUENCES) or (operands and any(operand is None for operand in operands)):
        raise TypeError("operands must be a tuple or a list of arrays")
    front = _front(a)
    text, is_tuple, dtypes = None, False, None
    if epilogue is not None:
        names = ("acc", *[f"x{index}" for index in range(len(operands))])
        text, casts, is_tuple = front.trace(epilogue, names, "epilogue")
        dtypes = " ".join([cast or "-" for cast in casts])
    if out_dtype is None and out is not None:
        out_dtype = getattr(out, "dtype", None)
    if out_dtype is not None:
        dtypes = " ".join([name_of(dtype) for dtype in (out_dtype if isinstance(out_dtype, tuple) else (out_dtype,))])

    if out is None:
        results = front.call(MATMUL, (a, b, *operands), (text, dtypes))
        return results if is_tuple else results[0]
    if is_tuple:
        raise ValueError("out takes a single result, but the epilogue returns a tuple")
    front.matmul_into(out, (a, b, *operands), (text, dtypes))
    return out


def linear(
    x: Array,
    weight: "Array | PackedWeight",
    bias: Array | None = None,
    *,
    activation: Activation | TracedActivation | None = None,
    gated: bool = False,
    residual: Array | None = None,
) -> Any:
    """activation(x @ weight.T + bias) + residual, in one kernel and rounded once.

    `weight` is [n, k], or a PackedWeight. With `gated` it is [2n, k], a gate's rows and then an up projection's, as is
    the bias, and the result is activation(gate) * up + residual. `activation` may also be a function that is written
    with `jitgemm.ops`: of one value, or with `gated` of (gate, up). The result has x's type, or the residual's if that
    is float32.
    """
    if x is None or weight is None:
        _require(x=x, weight=weight)
    front = _front(x)
    packing = None
    if isinstance(weight, Packed):
        x, weight, packing = weight.operands_for(x, "x")
    option = None if activation is None else _activation_option(front, activation, gated)
    return front.call(LINEAR, (x, weight, bias, residual), (option, bool(gated), packing))[0]


def scaled_mm(
    a: Array, b: Array, scale_a: Array, scale_b: Array, *, bias: Array | None = None, out_dtype: object = None
) -> Any:
    """(a * scale_a) @ (b * scale_b) + bias for fp8 or 8-bit integers, as torch._scaled_mm but in any layout.

    a is [m, k] and b is [k, n]. The scales are float32, and their shapes tell their kind: one element; [m, 1] and
    [1, n]; or for fp8 blocks of 128 along k, [m, k/128] or [m/128, k/128] and [k/128, n] or [k/128, n/128], rounded up.
    `out_dtype` is by default a's, as in PyTorch, and bfloat16 for integers.
    """
    _require(a=a, b=b, scale_a=scale_a, scale_b=scale_b)
    options = (None if out_dtype is None else name_of(out_dtype),)
    return _front(a).call(SCALED_MM, (a, b, scale_a, scale_b, bias), options)[0]


def _in_column_order(weight: Any, x: Array, name: str) -> tuple[Array, str | None]:
    if not isinstance(weight, Packed):
        return weight, None
    wanted_x, data, packing = weight.operands_for(x, name)
    if wanted_x is not x:
        raise ValueError("a PackedWeight with a g_idx serves only linear")
    return data, packing


def grouped_mm(a: Array, b: "Array | PackedWeight", offs: Array) -> Any:
    """As torch._grouped_mm with an a of [m, k]: its rows from offs[i - 1] up to offs[i] are multiplied by b[i].

    b is [groups, k, n], or a PackedWeight of [groups, n, k]. `offs` is int32, and only the GPU reads it. As in
    PyTorch, rows past the last group's end are not written.
    """
    _require(a=a, b=b, offs=offs)
    front = _front(a)
    b, packing = _in_column_order(b, a, "a")
    return front.call(GROUPED_MM, (a, b, offs), (packing,))[0]


def moe(
    x: Array,
    gate_up: "Array | PackedWeight",
    down: "Array | PackedWeight",
    expert_ids: Array,
    expert_weights: Array,
    *,
    activation: Activation | TracedActivation | None = "silu",
    gate_up_bias: Array | None = None,
    down_bias: Array | None = None,
) -> Any:
    """A layer of experts: for each token, the sum of its experts' MLPs, each times its weight. Returns [t, h].

    x is [t, h]. gate_up is [e, 2i, h], or [e, i, h] without a gate, and down is [e, h, i]; either may be a
    PackedWeight. expert_ids and expert_weights are [t, top_k], and an id that is no expert's adds nothing. The biases
    have a row for each expert. `activation` is as for `linear`. The host never reads the routing.
    """
    _require(x=x, gate_up=gate_up, down=down, expert_ids=expert_ids, expert_weights=expert_weights)
    front = _front(x)
    is_gated = callable(activation) and tuple(gate_up.shape[-2:-1]) != tuple(down.shape[-1:])
    option = _activation_option(front, activation, is_gated)
    gate_up, gate_up_packing = _in_column_order(gate_up, x, "x")
    down, down_packing = _in_column_order(down, x, "x")
    arrays = (x, gate_up, down, expert_ids, expert_weights, gate_up_bias, down_bias)
    return front.call(MOE, arrays, (option, gate_up_packing, down_packing))[0]
