"""A matmul into the caller's `out`: directly where that is safe, and else by way of a temporary."""

from typing import NamedTuple

from jitgemm import _engine, _native
from jitgemm._engine import MATMUL, Array, Arrays, Copy, Library, Plan
from jitgemm._specs import Spec, common_device, describe


class _Clash(NamedTuple):
    """The distances in bytes from the address of `out` to an input's, at which the two might overlap."""

    distances: range
    may_coincide: bool  # an operand may be exactly the output


class _Target(NamedTuple):
    """All that follows from the arrays' signature. There is no plan if `out` cannot be written directly."""

    plan: Plan | Copy | None
    clashes: tuple[_Clash, ...]


_targets: dict[object, _Target] = {}


def _has_distinct_elements(spec: Spec) -> bool:
    """A sufficient test: each axis steps past all that the finer ones reach."""
    reach = 1
    for stride, size in sorted((abs(stride), size) for stride, size in zip(spec.strides, spec.shape, strict=True)):
        if size > 1 and stride < reach:
            return False
        reach += (size - 1) * stride
    return True


def _clash(out: Spec, array: Spec) -> _Clash:
    own, other = out.span(), array.span()
    return _Clash(range(own.start - other.stop + 1, own.stop - other.start), array.slot >= 2 and array[1:4] == out[1:4])


def _make_target(handles: tuple[object, ...], out_handle: object, options: tuple[object, ...], math: str) -> _Target:
    described = describe("out", out_handle, len(handles))
    inputs = [array for array in _engine.describe_all(MATMUL, handles) if array]
    common_device([*inputs, described])
    out = described.spec
    if 0 not in out.shape and any(
        size > 1 and stride == 0 for size, stride in zip(out.shape, out.strides, strict=True)
    ):
        raise ValueError("out is expanded, so several of its elements share one place")
    plan = _engine.make_plan(MATMUL, handles, options, math, out)
    is_usable = plan.slot < len(handles) if isinstance(plan, Copy) else _has_distinct_elements(out)
    return _Target(plan if is_usable else None, tuple(_clash(out, array.spec) for array in inputs))


def _find_target(handles: tuple[object, ...], out_handle: object, options: tuple[object, ...], math: str) -> _Target:
    try:
        key = (options, math, _native.signature((*handles, out_handle)))
    except (BufferError, RuntimeError):
        _make_target(handles, out_handle, options, math)  # names the array
        raise
    return _targets.get(key) or _engine.remember(_targets, key, _make_target(handles, out_handle, options, math))


def _overlaps_input(out_address: int, handles: tuple[object, ...], clashes: tuple[_Clash, ...]) -> bool:
    for handle, (distances, may_coincide) in zip(handles, clashes, strict=True):
        distance = _native.describe(handle)[0] - out_address
        if distance in distances and not (may_coincide and distance == 0):
            return True
    return False


def matmul_into(library: Library, out: Array, out_handle: object, arrays: Arrays, options: tuple[object, ...]) -> None:
    handles = library.export(MATMUL, arrays)
    plan, clashes = _find_target(handles, out_handle, options, library.math(arrays[0]))
    address, _, _, _, _, is_read_only = _native.describe(out_handle)
    if is_read_only:
        raise ValueError("out is read-only")
    if isinstance(plan, Copy):
        matmul_into(library, out, out_handle, _engine.with_copy(library, arrays, plan), options)
    elif plan and not _overlaps_input(address, handles, clashes):
        library.launch(plan, arrays[0], handles, (out,))
    else:
        out[...] = _engine.execute(library, MATMUL, arrays, options)[0]
