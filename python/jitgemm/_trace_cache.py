"""Traces a function once, where that is safe.

A lambda is a new object at each call, and what it reads may change between calls. So the key is its code, with every
value that it can reach. A function that reaches anything but numbers, types, jitgemm.ops and PyTorch's functions of
the same names is traced anew each time.
"""

import dis
import functools
import math
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import NamedTuple

from jitgemm import ops
from jitgemm._tracing import FUNCTIONS, Traced, trace_function
from jitgemm._types import TYPES

_MAX_ENTRIES = 1024
_PURE_BUILTINS = ("abs", "float", "int", "range")
_PURE_MODULES = ("jitgemm", "jitgemm.ops", "math")
_PYTORCH = ("torch", "torch.nn", "torch.nn.functional", "torch._C._nn")
_KNOWN_ATTRIBUTES = {*FUNCTIONS, *ops.__all__, *TYPES, *dir(math), "nn", "functional", "ops", "to"}
_traces: dict[object, Traced] = {}


class _Reads(NamedTuple):
    globals: tuple[str, ...]
    has_only_known_attributes: bool  # so none that leads to PyTorch's state


@functools.lru_cache(_MAX_ENTRIES)
def _reads(code: CodeType) -> _Reads | None:
    """None for code that imports or defines functions, and so may read more."""
    instructions = list(dis.get_instructions(code))
    if any(instruction.opname in ("IMPORT_NAME", "MAKE_FUNCTION") for instruction in instructions):
        return None
    names = tuple(instruction.argval for instruction in instructions if instruction.opname == "LOAD_GLOBAL")
    attributes = {each.argval for each in instructions if each.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    return _Reads(names, attributes <= _KNOWN_ATTRIBUTES)


def _constant(value: object, reads: _Reads) -> object:
    """What stands for a value in a key, or None if the value could change unseen."""
    kind = type(value)
    if kind in (int, float, bool, str, type(None)):
        return repr(value)  # unlike the value, it tells -0.0 from 0.0
    if isinstance(value, ModuleType):
        is_fixed = value.__name__ in _PURE_MODULES or (value.__name__ in _PYTORCH and reads.has_only_known_attributes)
    elif isinstance(value, FunctionType | BuiltinFunctionType):
        is_fixed = value.__module__ == ops.__name__ or (value.__module__ in _PYTORCH and value.__name__ in FUNCTIONS)
    else:
        is_fixed = (kind.__module__, kind.__name__) == ("torch", "dtype")
    return value if is_fixed else None


def _key(function: Callable[..., object]) -> tuple[object, ...] | None:
    if type(function) is not FunctionType or function.__kwdefaults__:
        return None
    reads = _reads(function.__code__)
    if reads is None:
        return None
    reached = [*(function.__defaults__ or ()), *[cell.cell_contents for cell in function.__closure__ or ()]]
    for name in reads.globals:
        if name not in function.__globals__ and name not in _PURE_BUILTINS:
            return None
        reached.append(function.__globals__.get(name))
    constants = [_constant(value, reads) for value in reached]
    return None if None in constants else (function.__code__, *constants)


def trace_once(function: Callable[..., object], names: tuple[str, ...], role: str) -> Traced:
    """As trace_function."""
    key = _key(function)
    traced = _traces.get((key, names))
    if traced is None:
        traced = trace_function(function, names, role)
        if len(_traces) >= _MAX_ENTRIES:
            _traces.clear()
        if key is not None:
            _traces[key, names] = traced
    return traced
