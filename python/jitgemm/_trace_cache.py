"""Traces a function once, where that is safe.

A lambda is a new object at each call, and what it reads may change between calls. So the key is its code, with every
value that it can reach. A function that reaches anything but numbers and jitgemm.ops is traced anew each time.
"""

import dis
import functools
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType

from jitgemm import ops
from jitgemm._tracing import Traced, trace_function

_MAX_ENTRIES = 1024
_PURE_BUILTINS = ("abs", "float", "int", "range")
_traces: dict[object, Traced] = {}


@functools.lru_cache(_MAX_ENTRIES)
def _globals_read(code: CodeType) -> tuple[str, ...] | None:
    """None for code that imports or defines functions, and so may read more."""
    instructions = list(dis.get_instructions(code))
    if any(instruction.opname in ("IMPORT_NAME", "MAKE_FUNCTION") for instruction in instructions):
        return None
    return tuple(instruction.argval for instruction in instructions if instruction.opname == "LOAD_GLOBAL")


def _constant(value: object) -> object:
    """What stands for a value in a key, or None if the value could change unseen."""
    if type(value) in (int, float, bool, str, type(None)):
        return repr(value)  # unlike the value, it tells -0.0 from 0.0
    if type(value) is ModuleType:
        return value if value.__name__ in ("jitgemm", "jitgemm.ops", "math") else None
    return value if type(value) is FunctionType and value.__module__ == ops.__name__ else None


def _key(function: Callable[..., object]) -> tuple[object, ...] | None:
    if type(function) is not FunctionType or function.__kwdefaults__:
        return None
    names = _globals_read(function.__code__)
    if names is None:
        return None
    reached = [*(function.__defaults__ or ()), *[cell.cell_contents for cell in function.__closure__ or ()]]
    for name in names:
        if name not in function.__globals__ and name not in _PURE_BUILTINS:
            return None
        reached.append(function.__globals__.get(name))
    constants = [_constant(value) for value in reached]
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
