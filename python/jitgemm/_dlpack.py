"""Calls on arrays of any library, through DLPack's protocol."""

import sys
from typing import Any

from jitgemm import _engine, _into, _native, _runtime
from jitgemm._engine import Array, Arrays, Function, Plan
from jitgemm._specs import CUDA_DEVICE_TYPES, Shape, describe
from jitgemm._trace_cache import trace_once as trace

__all__ = ["call", "matmul_into", "trace"]

LEGACY_STREAM = 1  # DLPack's number for it, and the driver's


class Namespace:
    """A library that follows the array API standard, as JAX does.

    The standard has no current stream, nor a way to keep memory until a kernel has read it. So the arrays' producers
    make them ready on the legacy stream, and the call waits for its own work.
    """

    is_deterministic = False

    def __init__(self, first: Array) -> None:
        self.first = first

    def stream(self) -> int:
        return LEGACY_STREAM

    def owns(self, array: Array) -> bool:
        return False

    def math(self, first: Array) -> str:
        return "MATH_DEFAULT"

    def empty(self, like: Array, shape: Shape, dtype: str) -> Array:
        namespace = _namespace(like)
        if not hasattr(namespace, dtype):
            raise TypeError(f"the result is {dtype}, which {namespace.__name__} lacks")
        return namespace.empty(shape, dtype=getattr(namespace, dtype), device=like.device)

    def copy(self, array: Array, shape: Shape) -> Array:
        namespace = _namespace(array)
        return namespace.reshape(namespace.reshape(namespace.broadcast_to(array, shape), (-1,), copy=True), shape)

    def workspace(self, size_bytes: int) -> Array | None:
        return None


def _namespace(array: Array) -> Any:
    if not hasattr(array, "__array_namespace__"):
        raise TypeError(
            f"a {type(array).__name__} has no __array_namespace__ to make arrays with: "
            "use matmul with out, and give each matrix a stride of 1"
        )
    return array.__array_namespace__()


class CuPy(Namespace):
    def __init__(self, first: Array) -> None:
        super().__init__(first)
        self.cupy = sys.modules["cupy"]

    def stream(self) -> int:
        with self.first.device:
            return self.cupy.cuda.get_current_stream().ptr or LEGACY_STREAM

    def owns(self, array: Array) -> bool:
        return isinstance(array, self.cupy.ndarray)

    def empty(self, like: Array, shape: Shape, dtype: str) -> Array:
        with like.device:
            return self.cupy.empty(shape, dtype)

    def copy(self, array: Array, shape: Shape) -> Array:
        with array.device:
            return self.cupy.broadcast_to(array, shape).copy(order="C")

    def workspace(self, size_bytes: int) -> Array | None:
        """CuPy's pool would lend the bytes again while a graph still uses them."""
        return None if _native.is_capturing(self.stream()) else self.empty(self.first, (size_bytes,), "uint8")


class PyTorch(Namespace):
    """For a call that mixes tensors with other arrays. It has no gradients."""

    def __init__(self, first: Array) -> None:
        super().__init__(first)
        self.torch = sys.modules["torch"]
        self.is_deterministic = self.torch.are_deterministic_algorithms_enabled()

    def stream(self) -> int:
        return _native.current_stream(self.first) or LEGACY_STREAM

    def owns(self, array: Array) -> bool:
        return isinstance(array, self.torch.Tensor)

    def empty(self, like: Array, shape: Shape, dtype: str) -> Array:
        return like.new_empty(shape, dtype=getattr(self.torch, dtype))

    def copy(self, array: Array, shape: Shape) -> Array:
        return array.expand(shape).contiguous()

    def workspace(self, size_bytes: int) -> Array | None:
        return self.empty(self.first, (size_bytes,), "uint8")


def _library_of(array: Array) -> Namespace:
    for module, array_type, library in (("cupy", "ndarray", CuPy), ("torch", "Tensor", PyTorch)):
        if isinstance(array, getattr(sys.modules.get(module), array_type, ())):
            return library(array)
    return Namespace(array)


def _require_cuda_array(name: str, array: Array) -> None:
    if not hasattr(array, "__dlpack__") or not hasattr(array, "__dlpack_device__"):
        raise TypeError(f"{name} is a {type(array).__name__}, not an array that has DLPack")
    if array.__dlpack_device__()[0] not in CUDA_DEVICE_TYPES:
        raise ValueError(f"{name} is not on a CUDA device")


class _Call:
    """The engine's library for one call. The first array's library lends its stream, and makes the results."""

    def __init__(self, name: str, first: Array) -> None:
        _require_cuda_array(name, first)
        self.library = _library_of(first)
        self.stream = self.library.stream()
        self.has_guests = False  # arrays whose memory could be reused before this stream is done with it
        self.math = self.library.math

    def capsule(self, name: str, array: Array) -> object:
        _require_cuda_array(name, array)
        self.has_guests |= not self.library.owns(array)
        try:
            return array.__dlpack__(stream=self.stream, max_version=(1, 1))
        except BufferError as error:
            raise BufferError(f"{name} cannot be exported: {error}") from error

    def export(self, function: Function, arrays: Arrays) -> tuple[object, ...]:
        named = [(function.array_name(slot), array) for slot, array in enumerate(arrays)]
        return tuple(None if array is None else self.capsule(name, array) for name, array in named)

    def empty(self, like: Array, shape: Shape, dtype: str) -> Array:
        """A library may choose another layout, or a narrower type as JAX does for 64 bits."""
        array = self.library.empty(like, shape, dtype)
        spec = describe("the result", self.capsule("the result", array)).spec
        if spec.dtype != dtype or not spec.is_contiguous():
            raise TypeError(f"the library of a {type(like).__name__} made no row-major result of {dtype}")
        return array

    def copy(self, array: Array, shape: Shape) -> Array:
        return _library_of(array).copy(array, shape)

    def launch(self, plan: Plan, first: Array, handles: tuple[object, ...], results: Arrays) -> None:
        handles += tuple(self.capsule("the result", result) for result in results)
        memory = self.library.workspace(plan.workspace_bytes)
        workspace = None if memory is None else self.capsule("the workspace", memory)
        runtime = _runtime.runtimes[self.library.is_deterministic]
        if _runtime.preparations:
            _runtime.prepare(plan.call, plan.products, runtime, self.stream, workspace, handles)
        launch = _native.launch_and_wait if self.has_guests else _native.launch
        launch(plan.call, runtime, self.stream, workspace, handles)


def call(function: Function, arrays: Arrays, options: tuple[object, ...]) -> Arrays:
    return _engine.execute(_Call(function.arrays[0], arrays[0]), function, arrays, options)


def matmul_into(out: Array, arrays: Arrays, options: tuple[object, ...]) -> None:
    if type(out).__module__.startswith("jax"):
        raise ValueError("out is a JAX array, which cannot be written")
    library = _Call("a", arrays[0])
    _into.matmul_into(library, out, library.capsule("out", out), arrays, options)
