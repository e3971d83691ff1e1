"""As much of jitgemm.h as it takes to run an epilogue program, or a layer of experts, on PyTorch's tensors."""

import ctypes
from collections.abc import Callable
from ctypes import POINTER, Structure, byref, c_char_p, c_double, c_int32, c_int64, c_uint32, c_void_p
from enum import IntEnum
from typing import NamedTuple

import torch
from torch import Tensor

TYPES = {torch.float16: 1, torch.bfloat16: 2, torch.float32: 3, torch.float64: 4, torch.float8_e4m3fn: 5}
ROW_MAJOR, COL_MAJOR = 1, 2
PER_COLUMN, SILU = 2, 4


class Extent(IntEnum):
    ROW = 1
    COLUMN = 2
    SCALAR = 3
    MATRIX = 4


class Matrix(Structure):
    _fields_ = (("data", c_void_p), ("type", c_int32), ("order", c_int32), ("ld", c_int64), ("batch_stride", c_int64))


class Vector(Structure):
    _fields_ = (("data", c_void_p), ("type", c_int32), ("axis", c_int32), ("batch_stride", c_int64))


class Scales(Structure):
    _fields_ = (
        ("data", c_void_p),
        ("scaling", c_int32),
        ("order", c_int32),
        ("ld", c_int64),
        ("batch_stride", c_int64),
    )


class Operand(Structure):
    _fields_ = (
        ("name", c_char_p),
        ("data", c_void_p),
        ("type", c_int32),
        ("extent", c_int32),
        ("ld", c_int64),
        ("batch_stride", c_int64),
    )


class Problem(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("math", c_int32),
        ("m", c_int64),
        ("n", c_int64),
        ("k", c_int64),
        ("batch", c_int64),
        ("alpha", c_double),
        ("beta", c_double),
        ("a", Matrix),
        ("b", Matrix),
        ("d", Matrix),
        ("c", Matrix),
        ("bias", Vector),
        ("activation", c_int32),
        ("gated", c_int32),
        ("a_scales", Scales),
        ("b_scales", Scales),
        ("d_scale", c_void_p),
        ("device_alpha", c_void_p),
        ("device_beta", c_void_p),
        ("group_offsets", c_void_p),
        ("workspace", c_void_p),
        ("workspace_bytes", c_int64),
        ("workspace_is_optional", c_int64),
        ("epilogue", c_void_p),
        ("operands", POINTER(Operand)),
        ("operand_count", c_int64),
    )


class Experts(Structure):
    _fields_ = (("b", Matrix), ("b_scales", Scales), ("bias", Vector))


class MoeProblem(Structure):
    _fields_ = (
        ("struct_size", c_uint32),
        ("math", c_int32),
        *((size, c_int64) for size in ("tokens", "hidden", "intermediate", "experts", "top_k")),
        ("x", Matrix),
        ("y", Matrix),
        ("expert_ids", c_void_p),
        ("id_bytes", c_int64),
        ("expert_weights", Matrix),
        ("up", Experts),
        ("down", Experts),
        ("gated", c_int32),
        ("activation", c_int32),
        ("epilogue", c_void_p),
        ("operands", POINTER(Operand)),
        ("operand_count", c_int64),
        ("a_type", c_int32),
        ("a_scaling", c_int32),
        ("workspace", c_void_p),
        ("workspace_bytes", c_int64),
    )


class Layer(NamedTuple):
    """Gated experts, of contiguous tensors. Without a program the gate is SiLU."""

    gate_up: Tensor  # [experts, 2 * intermediate, hidden]
    down: Tensor  # [experts, hidden, intermediate]
    down_bias: Tensor | None
    program: str
    columns: dict[str, Tensor]  # the program's operands, each [experts, intermediate]


class Routed(NamedTuple):
    """The arguments of Transformers' experts."""

    tokens: Tensor
    ids: Tensor
    weights: Tensor


class Linear(NamedTuple):
    """output = epilogue(inputs @ weights.T), of contiguous tensors. Weights with twice as many rows as the output has
    columns make the product gated."""

    inputs: Tensor
    weights: Tensor
    output: Tensor
    operands: dict[str, tuple[Extent, Tensor]]


def matrix(tensor: Tensor, order: int) -> Matrix:
    return Matrix(tensor.data_ptr(), TYPES[tensor.dtype], order)


class Runtime:
    """It takes its options from the environment, and lasts as long as the process, as do its epilogues."""

    def __init__(self, library: str, workspace: Tensor) -> None:
        self.library = ctypes.CDLL(library)
        self.library.jitgemm_last_error.restype = c_char_p
        self.workspace = workspace
        self.handle = c_void_p()
        self.check(self.library.jitgemm_open(None, byref(self.handle)))

    def check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(f"jitgemm: {self.library.jitgemm_last_error().decode(errors='replace')}")

    def create_epilogue(self, program: str) -> c_void_p:
        epilogue = c_void_p()
        self.check(self.library.jitgemm_epilogue_create(program.encode(), byref(epilogue)))
        return epilogue

    def bind_layer(self, layer: Layer, routed: Routed, output: Tensor, stream: int) -> Callable[[], None]:
        """Returns a function that queues the layer on the stream. The caller keeps the tensors alive."""
        experts, hidden, intermediate = layer.down.shape
        operands = [
            Operand(name.encode(), tensor.data_ptr(), TYPES[tensor.dtype], Extent.COLUMN, 0, intermediate)
            for name, tensor in layer.columns.items()
        ]
        problem = MoeProblem(
            struct_size=ctypes.sizeof(MoeProblem),
            tokens=len(output),
            hidden=hidden,
            intermediate=intermediate,
            experts=experts,
            top_k=routed.ids.shape[1],
            x=matrix(routed.tokens, ROW_MAJOR),
            y=matrix(output, ROW_MAJOR),
            expert_ids=routed.ids.data_ptr(),
            id_bytes=routed.ids.element_size(),
            expert_weights=matrix(routed.weights, ROW_MAJOR),
            up=Experts(matrix(layer.gate_up, COL_MAJOR)),
            down=Experts(matrix(layer.down, COL_MAJOR)),
            gated=1,
            activation=0 if layer.program else SILU,
            epilogue=self.create_epilogue(layer.program) if layer.program else None,
            operands=(Operand * len(operands))(*operands) if operands else None,
            operand_count=len(operands),
            workspace=self.workspace.data_ptr(),
            workspace_bytes=self.workspace.nbytes,
        )
        if layer.down_bias is not None:
            problem.down.bias = Vector(layer.down_bias.data_ptr(), TYPES[layer.down_bias.dtype], PER_COLUMN, hidden)
        return lambda: self.check(self.library.jitgemm_moe(self.handle, byref(problem), c_void_p(stream)))

    def bind(self, program: str, linear: Linear, stream: int) -> Callable[[], None]:
        """Returns a function that queues the product on the stream. The caller keeps the tensors alive."""
        operands = [
            Operand(name.encode(), tensor.data_ptr(), TYPES[tensor.dtype], extent)
            for name, (extent, tensor) in linear.operands.items()
        ]
        m, n = linear.output.shape
        problem = Problem(
            struct_size=ctypes.sizeof(Problem),
            m=m,
            n=n,
            k=linear.inputs.shape[1],
            batch=1,
            alpha=1,
            a=matrix(linear.inputs, ROW_MAJOR),
            b=matrix(linear.weights, COL_MAJOR),
            d=matrix(linear.output, ROW_MAJOR),
            gated=linear.weights.shape[0] == 2 * n,
            workspace=self.workspace.data_ptr(),
            workspace_bytes=self.workspace.nbytes,
            epilogue=self.create_epilogue(program),
            operands=(Operand * len(operands))(*operands) if operands else None,
            operand_count=len(operands),
        )
        return lambda: self.check(self.library.jitgemm_gemm(self.handle, byref(problem), c_void_p(stream)))
