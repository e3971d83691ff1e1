"""Arrays of other libraries. Small stand-ins show the protocol on the simulator, and the real ones need a GPU."""

import contextlib
import ctypes
import multiprocessing
import os
import sys
import types
from concurrent.futures import ProcessPoolExecutor

import numpy
import pytest
import torch
from support import OPTIONS, assert_close, integers, needs_device, needs_gpu, needs_simulator, normal

import jitgemm
from jitgemm import ops


class Opaque:
    """An array that has only DLPack, and of that only the capsule without a version."""

    def __init__(self, tensor):
        self.tensor, self.streams = tensor, []

    def __dlpack_device__(self):
        return self.tensor.__dlpack_device__()

    def __dlpack__(self, *, stream, max_version):
        self.streams.append(stream)
        return self.tensor.__dlpack__(stream=stream)


class Standard(Opaque):
    """One of a library that follows the array API standard."""

    device = property(lambda self: self.tensor.device)

    def __getitem__(self, index):
        return Standard(self.tensor[index])

    def __array_namespace__(self):
        return types.SimpleNamespace(
            __name__="standard",
            bfloat16=torch.bfloat16,
            empty=lambda shape, dtype, device: Standard(torch.empty(shape, dtype=dtype, device=device)),
            broadcast_to=lambda array, shape: Standard(array.tensor.expand(shape)),
            reshape=lambda array, shape, copy=None: Standard(array.tensor.reshape(shape).clone()),
            zeros_like=lambda array: Standard(torch.zeros_like(array.tensor)),
            concat=lambda arrays: Standard(torch.cat([array.tensor for array in arrays])),
        )


@needs_device
def test_a_result_is_of_the_first_arrays_kind():
    a, b, bias = integers(8, 64)[:, ::2], integers(16, 32).T, integers(16)
    result = jitgemm.matmul(Standard(a), Opaque(b), epilogue=ops.add, operands=(bias,))
    assert type(result) is Standard
    assert torch.equal(result.tensor.double(), a.double() @ b.double() + bias)
    assert torch.equal(jitgemm.matmul(a, Opaque(b)).double(), a.double() @ b.double())


@needs_device
def test_groups_by_the_standard():
    a, b = integers(24, 32), integers(2, 32, 16)
    offs = torch.tensor([8, 24], dtype=torch.int32, device=a.device)
    assert torch.equal(jitgemm.grouped_mm(*map(Standard, (a, b, offs))).tensor, jitgemm.grouped_mm(a, b, offs))


@needs_device
def test_a_library_that_makes_no_arrays_needs_out():
    a, b, out = integers(8, 32), integers(16, 32).T, integers(8, 16)
    with pytest.raises(TypeError, match="use matmul with out"):
        jitgemm.matmul(Opaque(a), Opaque(b))
    jitgemm.matmul(Opaque(a), Opaque(b), out=Opaque(out))
    assert torch.equal(out.double(), a.double() @ b.double())


def test_an_array_on_the_host_is_refused():
    with pytest.raises(ValueError, match="a is not on a CUDA device"):
        jitgemm.matmul(numpy.ones((2, 2)), numpy.ones((2, 2)))


@needs_simulator
def test_without_a_current_stream_the_call_is_ordered_by_dlpack_and_waits(simulator):
    a, b = Standard(integers(8, 32)), Standard(integers(16, 32).T)
    result = jitgemm.matmul(a, b)
    assert {*a.streams, *b.streams, *result.streams} == {1}
    assert simulator.launches == [(1, 0, "awaited")]


@needs_simulator
def test_cupy_lends_its_stream_and_its_memory(simulator, monkeypatch):
    class CuPyArray(Opaque):
        device = contextlib.nullcontext()

    stream = ctypes.c_void_p()
    simulator.driver("cuStreamCreate", 2000, ctypes.byref(stream), 1)
    cupy = types.SimpleNamespace(
        ndarray=CuPyArray,
        cuda=types.SimpleNamespace(get_current_stream=lambda: types.SimpleNamespace(ptr=stream.value)),
        empty=lambda shape, dtype: CuPyArray(torch.empty(shape, dtype=getattr(torch, dtype))),
    )
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    a, b, guest = CuPyArray(integers(8, 32)), integers(16, 32).T, Opaque(integers(16, 32).T)
    assert torch.equal(jitgemm.matmul(a, CuPyArray(b)).tensor.double(), a.tensor.double() @ b.double())
    jitgemm.matmul(a, guest)
    assert guest.streams == [stream.value]
    workspace_bytes = jitgemm._engine.WORKSPACE_BYTES
    assert simulator.launches == [(stream.value, workspace_bytes, kind) for kind in ("queued", "awaited")]


@needs_gpu
def test_cupy():
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        a, b = (cupy.asarray(numpy.arange(256 * 256, dtype="float32").reshape(256, 256) % n - 2) for n in (5, 3))
        for left, right in [(a, b), (a[::-1, ::2], b.T[::2]), (cupy.broadcast_to(a[0], (3, 256, 256)), b)]:
            result = jitgemm.matmul(left, right, epilogue=lambda acc, bias: acc + bias, operands=(b[0],))
            assert isinstance(result, cupy.ndarray)
            assert (result.get() == left.get() @ right.get() + b[0].get()).all()
        out = cupy.empty_like(a)
        assert (jitgemm.matmul(a, b, out=out.T).get() == a.get() @ b.get()).all()


@needs_gpu
def test_jax():
    """In a process of its own, since a thread of JAX's invalidates any long capture that follows."""
    pytest.importorskip("jax")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pool.submit(use_jax).result()


def use_jax():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    jax = pytest.importorskip("jax")
    jitgemm.configure(**OPTIONS)
    x, weight, bias = normal(64, 256), normal(128, 256), normal(128)
    arrays = [jax.numpy.asarray(tensor.float().cpu().numpy()).astype("bfloat16") for tensor in (x, weight, bias)]
    result = jitgemm.linear(*arrays, activation="relu")
    assert isinstance(result, jax.Array)
    doubled = torch.tensor(numpy.array((result * 2).astype("float32"))).to(x)
    assert_close(doubled, 2 * (x.double() @ weight.double().T + bias).relu())
    with pytest.raises(ValueError, match="cannot be written"):
        jitgemm.matmul(arrays[0], arrays[1].T, out=result)
