"""The extension in C. An array here is a DLPack capsule, or an object whose type has `__dlpack_c_exchange_api__`."""

from typing import Literal, NewType

Runtime = NewType("Runtime", object)
Call = NewType("Call", object)

version: str

class NotTunedError(RuntimeError):
    """Strict mode has no stored kernel for the problem."""

def describe(
    array: object, /
) -> tuple[int, tuple[int, int], tuple[int, int, int], tuple[int, ...], tuple[int, ...] | None, bool]:
    """The address, DLPack's device and type, the shape, the strides unless packed, and whether it is read-only."""

def signature(arrays: tuple[object, ...], /) -> bytes:
    """Equal for arrays, or Nones, that agree in device, type, shape and strides."""

def current_stream(array: object, /) -> int:
    """The stream that the array's library queues work on, for the array's device. Not for capsules."""

def is_capturing(stream: int, /) -> bool: ...
def open(options: dict[str, object], /) -> Runtime:
    """jitgemm_open, with the fields of jitgemm_options. The runtime closes with its last reference."""

def counters(runtime: Runtime, /) -> dict[str, int]: ...
def create_call(
    function: Literal["gemm", "moe", "pack"],
    device: int,
    fields: dict[str, object],
    epilogue: str | None,
    operands: tuple[dict[str, object], ...],
    /,
) -> Call:
    """A pointer is (the index of an array among a launch's, bytes past its start). The operands must not change."""

def size_bytes(call: Call, /) -> int:
    """Of the workspace for "moe", and of the packed weights for "pack"."""

def launch(call: Call, runtime: Runtime, stream: int, workspace: object, arrays: tuple[object, ...], /) -> None:
    """Queues the call, without the GIL. The arrays must be as it describes them. `workspace` is bytes, or None."""

def launch_and_wait(
    call: Call, runtime: Runtime, stream: int, workspace: object, arrays: tuple[object, ...], /
) -> None: ...
def prepare(call: Call, runtime: Runtime, stream: int, workspace: object, arrays: tuple[object, ...], /) -> None: ...
def query(
    call: Call, runtime: Runtime, stream: int, workspace: object, arrays: tuple[object, ...], /
) -> tuple[str, int, int, float, int, bool]:
    """For "gemm": the kernel, origin, state, time_us, workspace_bytes and is_final of jitgemm_choice."""
