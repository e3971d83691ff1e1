"""Runs a function on the arrays of any library.

Checking and lowering happen once for each signature, which is the arrays' devices, types, shapes and strides. A call
that finds its plan only allocates its results and launches.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from jitgemm import _checks, _lowering, _native, _runtime
from jitgemm._layout import Fields, NeedsCopy, packed_fields
from jitgemm._specs import Described, Packing, Shape, Spec, common_device, contiguous_strides, describe
from jitgemm._types import TYPES

Array = Any
Arrays = tuple[Array, ...]

# What a product is offered. The library turns to its own workspace for a kernel that needs more.
WORKSPACE_BYTES = 32 << 20
_MAX_SIGNATURES = 16384
_Kept = TypeVar("_Kept")


class Function(NamedTuple):
    name: str
    arrays: tuple[str, ...]  # any further ones are matmul's operands
    options: tuple[str, ...]
    check: Callable[..., list[_checks.Result]]
    lower: Callable[..., _lowering.Lowered]

    def array_name(self, slot: int) -> str:
        return self.arrays[slot] if slot < len(self.arrays) else f"operands[{slot - len(self.arrays)}]"


MATMUL = Function("matmul", ("a", "b"), ("epilogue", "out_dtypes"), _checks.matmul, _lowering.matmul)
LINEAR = Function(
    "linear", ("x", "weight", "bias", "residual"), ("activation", "gated", "packing"), _checks.linear, _lowering.linear
)
SCALED_MM = Function(
    "scaled_mm", ("a", "b", "scale_a", "scale_b", "bias"), ("out_dtype",), _checks.scaled_mm, _lowering.scaled_mm
)
GROUPED_MM = Function("grouped_mm", ("a", "b", "offs"), ("packing",), _checks.grouped_mm, _lowering.grouped_mm)
MOE = Function(
    "moe",
    ("x", "gate_up", "down", "expert_ids", "expert_weights", "gate_up_bias", "down_bias"),
    ("activation", "gate_up_packing", "down_packing"),
    _checks.moe,
    _lowering.moe,
)


class Plan(NamedTuple):
    call: "_native.Call"
    device: int
    results: list[_checks.Result]
    workspace_bytes: int
    products: tuple[_runtime.Product, ...]


class Copy(NamedTuple):
    """In place of a plan: this array must first be copied to a contiguous one of this shape."""

    slot: int
    shape: Shape


class Library(Protocol):
    """What the engine needs of the library that the first array belongs to."""

    def export(self, function: Function, arrays: Arrays) -> tuple[object, ...]:
        """The arrays as the extension takes them, ready on the stream that `launch` uses."""

    def math(self, first: Array) -> str:
        """A constant of jitgemm_math."""

    def empty(self, like: Array, shape: Shape, dtype: str) -> Array: ...

    def copy(self, array: Array, shape: Shape) -> Array:
        """Broadcast to the shape, and contiguous."""

    def launch(self, plan: Plan, first: Array, handles: tuple[object, ...], results: Arrays) -> None: ...


_plans: dict[object, Plan | Copy] = {}


def remember(cache: dict[object, _Kept], key: object, value: _Kept) -> _Kept:
    """For what follows from a signature. A full cache starts again."""
    if len(cache) >= _MAX_SIGNATURES:
        cache.clear()
    cache[key] = value
    return value


def packing_fields(packing: Packing) -> Fields:
    """Those that packed bytes depend on. Gated weights have the bytes of plain ones with as many channels."""
    *experts, n, k = packing.shape
    sizes = {"n": n, "k": k, "batch": experts[0] if experts else 1}
    return {**sizes, "a.type": TYPES[packing.dtype].constant, **packed_fields("b", packing)}


def packed_bytes(packing: Packing) -> int:
    return _native.size_bytes(_native.create_call("pack", 0, packing_fields(packing), None, ()))


def _check_packed(specs: Sequence[Spec | None], options: dict[str, Any]) -> None:
    """A call cannot tell if it is given too few bytes."""
    packings = [value for name, value in options.items() if name.endswith("packing")]
    for spec, packing in zip(specs[1:], packings, strict=False):
        if spec and packing:
            size_bytes = packed_bytes(Packing.parse(packing))
            if (spec.dtype, spec.shape, spec.is_contiguous()) != ("uint8", (size_bytes,), True):
                raise ValueError(f"{spec.name} is not the {size_bytes} bytes of packed weights {packing!r}")


def _create_call(lowered: _lowering.Lowered, device: int, math: str) -> "_native.Call":
    fields = lowered.fields | {"math": math}
    return _native.create_call(lowered.function, device, fields, lowered.epilogue, lowered.operands)


def describe_all(function: Function, handles: Sequence[object]) -> list[Described | None]:
    return [None if h is None else describe(function.array_name(slot), h, slot) for slot, h in enumerate(handles)]


def make_plan(
    function: Function, handles: Sequence[object], option_values: Sequence[object], math: str, out: Spec | None = None
) -> Plan | Copy:
    described = describe_all(function, handles)
    device = common_device([array for array in described if array])
    specs = [array.spec if array else None for array in described]
    options = dict(zip(function.options, option_values, strict=True))
    results = function.check(*specs, **options)
    _check_packed(specs, options)
    written = [
        Spec("the result", shape, dtype, contiguous_strides(shape), len(specs) + index)
        for index, (shape, dtype) in enumerate(results)
    ]
    if out:
        if [(out.shape, out.dtype)] != results:
            wanted = " and ".join(f"{list(shape)} of {dtype}" for shape, dtype in results)
            raise ValueError(f"out is {list(out.shape)} of {out.dtype}, but the call gives {wanted}")
        written = [out]
    try:
        lowered = function.lower(written, *specs, **options)
    except NeedsCopy as refusal:
        own = [*specs, *written][refusal.spec.slot]
        assert own
        return Copy(own.slot, (own.is_contiguous() and refusal.spec.expansion) or own.shape)

    call = _create_call(lowered, device, math)
    is_layer = lowered.function == "moe"
    products = []
    for product in lowered.products if is_layer else [lowered]:
        sizes: Any = tuple(product.fields[name] for name in ("m", "n", "k", "batch"))
        products.append(_runtime.Product(_create_call(product, device, math) if is_layer else call, sizes))
    return Plan(call, device, results, WORKSPACE_BYTES + (_native.size_bytes(call) if is_layer else 0), tuple(products))


def find_plan(function: Function, handles: tuple[object, ...], options: tuple[object, ...], math: str) -> Plan | Copy:
    try:
        key = (function.name, options, math, _native.signature(handles))
    except (BufferError, RuntimeError):
        describe_all(function, handles)  # names the array
        raise
    return _plans.get(key) or remember(_plans, key, make_plan(function, handles, options, math))


def with_copy(library: Library, arrays: Arrays, copy: Copy) -> Arrays:
    return (*arrays[: copy.slot], library.copy(arrays[copy.slot], copy.shape), *arrays[copy.slot + 1 :])


def execute(library: Library, function: Function, arrays: Arrays, options: tuple[object, ...]) -> Arrays:
    """An array may be None where the function allows that."""
    first = arrays[0]
    handles = library.export(function, arrays)
    plan = find_plan(function, handles, options, library.math(first))
    if isinstance(plan, Copy):
        return execute(library, function, with_copy(library, arrays, plan), options)
    results = tuple([library.empty(first, shape, dtype) for shape, dtype in plan.results])
    library.launch(plan, first, handles, results)
    return results
