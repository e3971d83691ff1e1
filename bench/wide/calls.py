"""A drawn problem as Python programs call it: with the package, and with PyTorch's own functions."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from draw import PROGRAMS
from torch import Tensor
from torch.nn import functional

import jitgemm

TYPES = {
    **{"f16": torch.float16, "bf16": torch.bfloat16, "f32": torch.float32, "tf32": torch.float32, "f64": torch.float64},
    **{"e4m3": torch.float8_e4m3fn, "e5m2": torch.float8_e5m2, "i8": torch.int8},
}
WEIGHT_FORMATS: dict[str, Any] = {
    **{"i4": "int4", "u4": "int4", "i8": "int8"},
    **{"e4m3": "fp8", "mxfp4": "mxfp4", "nvfp4": "nvfp4"},
}

# For each of the draw's programs: its function, which PyTorch runs as separate kernels, and its operands' ranks.
EPILOGUES: dict[str, tuple[Callable[..., Any], tuple[int, ...]]] = dict(
    zip(
        PROGRAMS,
        (
            (lambda acc, gate, residual: acc * gate + residual, (2, 2)),
            (lambda acc, bias: (acc + bias).relu().square(), (1,)),
            (lambda acc: 30 * (acc / 30).tanh(), ()),
            (lambda acc, bias: (functional.gelu(hidden := acc + bias), hidden), (1,)),
        ),
        strict=True,
    )
)


@dataclass
class Calls:
    """Both sides on one set of operands. Each returns its result, or a tuple of them."""

    theirs: Callable[[], Any]
    ours: Callable[[], Any]


class Problem:
    """A row of draw.py's list. `calls` makes a new set of operands each time."""

    def __init__(self, cells: dict[str, str], device: str) -> None:
        self.cells = {column: cell for column, cell in cells.items() if cell not in ("", "0", "none")}
        self.device = device
        self.m, self.n, self.k, self.batch = (int(cells[column]) for column in ("m", "n", "k", "batch"))
        self.a_type, _, self.b_type = cells["type"].partition("x")
        self.orders = cells["layout"][:2]
        self.aligns = "align_a" not in self.cells, "align_b" not in self.cells
        if cells["layout"][2] == "c":  # results are row-major, so a program would ask for the transposed product
            self.m, self.n, self.aligns = self.n, self.m, self.aligns[::-1]
            self.orders = self.orders[::-1].translate(str.maketrans("rc", "cr"))
        self.packed: tuple[jitgemm.PackedWeight, Tensor] | None = None

    def is_in_package(self) -> bool:
        """The package has no complex or sub-byte tensors, arrays of pointers, split products or fast sums."""
        return self.a_type in TYPES and "pointers" not in self.cells

    def random(
        self, *shape: int, kind: str = "", order: str = "r", is_aligned: bool = True, scale: float = 1
    ) -> Tensor:
        dtype, skipped = TYPES[kind or self.a_type], int(not is_aligned)
        stored = torch.Size(shape if order == "r" else (*shape[:-2], shape[-1], shape[-2]))
        drawn = torch.empty(
            stored.numel() + skipped, dtype=dtype if dtype.itemsize > 1 else torch.half, device=self.device
        )
        tensor = drawn.normal_(std=16 if dtype is torch.int8 else scale).to(dtype)[skipped:].view(stored)
        return tensor if order == "r" else tensor.mT

    def inputs(self) -> tuple[Tensor, Tensor]:
        batch = (self.batch,) if self.batch > 1 else ()
        a = self.random(*batch, self.m, self.k, order=self.orders[0], is_aligned=self.aligns[0])
        b = self.random(
            *batch,
            self.k,
            self.n,
            kind=self.b_type,
            order=self.orders[1],
            is_aligned=self.aligns[1],
            scale=self.k**-0.5,
        )
        return a, b

    def weights(self, *shape: int) -> tuple[Any, Tensor]:
        """As the package gets them, and as PyTorch does."""
        if not self.b_type:
            dense = self.random(*shape, scale=self.k**-0.5)
            return dense, dense
        if self.packed:
            return copy.deepcopy(self.packed)
        packed = jitgemm.PackedWeight.quantize(self.random(*shape, scale=self.k**-0.5), WEIGHT_FORMATS[self.b_type])
        self.packed = packed, packed.dequantize().to(self.device, TYPES[self.a_type])
        return self.packed

    def calls(self) -> Calls:
        if "grouped" in self.cells:
            return self.grouped()
        if "scale_a" in self.cells:
            return self.scaled()
        if "gated" in self.cells or self.b_type:
            return self.layer()
        if "bias" in self.cells:
            return self.fused()
        return self.program() if "epilogue" in self.cells else self.plain()

    def plain(self) -> Calls:
        a, b = self.inputs()
        if self.a_type == "i8":
            return Calls(lambda: torch._int_mm(a, b), lambda: jitgemm.matmul(a, b))
        if "addend" in self.cells:
            c = self.random(self.m, self.n)
            return Calls(
                lambda: torch.addmm(c, a, b),
                lambda: jitgemm.matmul(a, b, epilogue=lambda acc, c: acc + c, operands=(c,)),
            )
        if "align_d" in self.cells:
            theirs, ours = (self.random(self.m, self.n, is_aligned=False) for _ in range(2))
            return Calls(lambda: torch.mm(a, b, out=theirs), lambda: jitgemm.matmul(a, b, out=ours))
        if self.cells.get("out", self.a_type) != self.a_type:
            out = TYPES[self.cells["out"]]
            return Calls(lambda: torch.mm(a, b, out_dtype=out), lambda: jitgemm.matmul(a, b, out_dtype=out))
        return Calls(lambda: torch.matmul(a, b), lambda: jitgemm.matmul(a, b))

    def fused(self) -> Calls:
        (x, b), bias = self.inputs(), self.random(self.n)
        weight, activation = b.mT, self.cells.get("activation")
        residual = self.random(self.m, self.n) if "addend" in self.cells else None

        def theirs() -> Tensor:
            if activation:  # cuBLASLt's fusion
                y = torch._addmm_activation(bias, x, b, use_gelu=activation != "relu")
            else:
                y = torch.addmm(bias, x, b)
            return y if residual is None else y.add_(residual)

        return Calls(theirs, lambda: jitgemm.linear(x, weight, bias, activation=activation, residual=residual))  # type: ignore[arg-type]

    def program(self) -> Calls:
        function, ranks = EPILOGUES[self.cells["epilogue"]]
        a, b = self.inputs()
        operands = [self.random(*(self.m, self.n)[-rank:]) for rank in ranks]
        return Calls(
            lambda: function(a @ b, *operands), lambda: jitgemm.matmul(a, b, epilogue=function, operands=operands)
        )

    def layer(self) -> Calls:
        is_gated = "gated" in self.cells
        x, (weight, dense) = self.random(self.m, self.k), self.weights(self.n * (1 + is_gated), self.k)
        if not is_gated:
            return Calls(lambda: functional.linear(x, dense), lambda: jitgemm.linear(x, weight))

        def theirs() -> Tensor:
            gate, up = functional.linear(x, dense).chunk(2, dim=-1)
            return functional.silu(gate) * up

        return Calls(theirs, lambda: jitgemm.linear(x, weight, activation="silu", gated=True))

    def scaled(self) -> Calls:
        a, b = self.inputs()
        shapes = {
            "tensor": ((), ()),
            "channel": ((self.m, 1), (1, self.n)),
            "1x128": ((self.m, self.k // 128), (self.k // 128, self.n // 128)),
        }[self.cells["scale_a"]]
        order = "c" if self.cells["scale_a"] == "1x128" else "r"
        scales = [self.random(*shape, kind="f32", order=order).abs_() for shape in shapes]
        return Calls(
            lambda: torch._scaled_mm(a, b, *scales, out_dtype=torch.bfloat16),
            lambda: jitgemm.scaled_mm(a, b, *scales, out_dtype=torch.bfloat16),
        )

    def grouped(self) -> Calls:
        """Groups hold from a quarter to twice the mean number of rows, about."""
        x, (weight, dense) = self.random(self.m, self.k), self.weights(self.batch, self.n, self.k)
        shares = torch.empty(self.batch, dtype=torch.float64).uniform_(0.25, 2).cumsum(0)
        ends = (shares / shares[-1] * self.m).round().to(self.device, torch.int32)
        theirs = dense.mT
        ours = weight if self.b_type else theirs
        return Calls(lambda: torch._grouped_mm(x, theirs, ends), lambda: jitgemm.grouped_mm(x, ours, ends))
