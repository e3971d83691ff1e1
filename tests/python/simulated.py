"""Lets tensors in host memory stand for a GPU's, on the project's simulator.

The package learns an array's device and address only through DLPack. So here tensors claim a CUDA device, and for the
length of each call their storages are copied to the simulator's memory, whose addresses they then report.
"""

import ctypes
import threading
from ctypes import POINTER, byref, c_char_p, c_int, c_int32, c_size_t, c_uint64, c_void_p

import torch

from jitgemm import _engine, _native

CUDA = 2


class DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_uint64),
        ("device_type", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("type", c_int32),
        ("shape", c_void_p),
        ("strides", c_void_p),
        ("offset_bytes", c_uint64),
    )


class Versioned(ctypes.Structure):
    _fields_ = (("head", c_uint64 * 3), ("flags", c_uint64), ("tensor", DLTensor))


View = ctypes.PYFUNCTYPE(c_int, c_void_p, POINTER(DLTensor))
CurrentStream = ctypes.PYFUNCTYPE(c_int, c_int32, c_int32, POINTER(c_void_p))


class Exchange(ctypes.Structure):
    _fields_ = (("head", c_uint64 * 5), ("view", View), ("current_stream", CurrentStream))


_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))
_new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, c_void_p, c_char_p, c_void_p)(("PyCapsule_New", ctypes.pythonapi))
_EXCHANGE_NAME = b"dlpack_exchange_api"
_libcuda = ctypes.CDLL("libcuda.so.1")


def driver(name, version, *arguments):
    function = c_void_p()
    _libcuda.cuGetProcAddress_v2(name.encode(), byref(function), version, c_uint64(0), None)
    result = ctypes.CFUNCTYPE(c_int)(function.value)(*arguments)
    assert result == 0, f"{name} gave {result}"


def use_device(device):
    """Makes its primary context the thread's."""
    context = c_void_p()
    driver("cuDevicePrimaryCtxRetain", 7000, byref(context), device)
    driver("cuCtxSetCurrent", 4000, context)


class State(threading.local):
    def __init__(self):
        self.stream = 0  # what tensors report as their current one
        self.addresses = {}  # of the staged storages, by their addresses on the host


native_launch = _native.launch
state = State()
devices = {}  # by a storage's address, where that is not 0; None keeps it on the CPU
exported = {}  # the tensor and the DLTensor of each capsule, by the capsule's id
launches = []  # the stream, the workspace's bytes and the kind of each


def _relocate(tensor, view):
    base = tensor.untyped_storage().data_ptr()
    device = devices.get(base, 0)
    if device is not None:
        view.device_type, view.device = CUDA, device
        view.data = state.addresses.get(base, base) + tensor.data_ptr() - base
        view.offset_bytes = 0


_real_dlpack = torch.Tensor.__dlpack__
_real = Exchange.from_address(_capsule_pointer(torch.Tensor.__dlpack_c_exchange_api__, _EXCHANGE_NAME))


@View
def _view(address, view):
    _real.view(address, view)
    _relocate(ctypes.cast(address, ctypes.py_object).value, view.contents)
    return 0


@CurrentStream
def _current_stream(device_type, device, stream):
    stream[0] = state.stream
    return 0


_exchange = Exchange(_real.head, _view, _current_stream)


def _dlpack(tensor, *, stream=None, max_version=None):
    capsule = _real_dlpack(tensor, max_version=max_version)
    if max_version:
        view = Versioned.from_address(_capsule_pointer(capsule, b"dltensor_versioned")).tensor
    else:
        view = DLTensor.from_address(_capsule_pointer(capsule, b"dltensor"))
    _relocate(tensor, view)
    exported[id(capsule)] = (tensor.detach(), view)
    return capsule


def _bytes(storage):
    return ctypes.string_at(storage.data_ptr(), storage.nbytes())


def staged(function, kind):
    def call(description, runtime, stream, workspace, arrays):
        handles = [array for array in (*arrays, workspace) if array is not None]
        tensors = [handle if isinstance(handle, torch.Tensor) else exported[id(handle)][0] for handle in handles]
        storages = {
            t.untyped_storage().data_ptr(): t.untyped_storage() for t in tensors if t.untyped_storage().nbytes()
        }
        if kind:
            launches.append((stream, 0 if workspace is None else tensors[-1].numel(), kind))
        context = c_void_p()
        driver("cuDevicePrimaryCtxRetain", 7000, byref(context), 0)

        def in_context(*arguments):
            driver("cuCtxPushCurrent", 4000, context)
            driver(*arguments)
            driver("cuCtxPopCurrent", 4000, None)

        for base, storage in storages.items():
            address, size = c_uint64(), c_size_t(storage.nbytes())
            in_context("cuMemAlloc", 3020, byref(address), size)
            in_context("cuMemcpyHtoDAsync", 3020, address, c_void_p(base), size, None)
            state.addresses[base] = address.value
        try:
            for handle, tensor in zip(handles, tensors, strict=True):
                if handle is not tensor:
                    _relocate(tensor, exported[id(handle)][1])
            return function(description, runtime, stream, workspace, arrays)
        finally:
            for base, storage in storages.items():
                address = c_uint64(state.addresses.pop(base))
                in_context("cuMemcpyDtoHAsync", 3020, c_void_p(base), address, c_size_t(storage.nbytes()), None)
                in_context("cuMemFree", 3020, address)

    return call


def install():
    driver("cuInit", 2000, 0)
    use_device(0)
    torch.Tensor.__dlpack_c_exchange_api__ = _new_capsule(ctypes.addressof(_exchange), _EXCHANGE_NAME, None)
    for name, kind in (("launch", "queued"), ("launch_and_wait", "awaited"), ("prepare", None), ("query", None)):
        setattr(_native, name, staged(getattr(_native, name), kind))
    _engine.WORKSPACE_BYTES = 1 << 16  # each call copies it twice
    torch.Tensor.__dlpack_device__ = lambda tensor: (CUDA, 0)
    torch.Tensor.__dlpack__ = _dlpack
