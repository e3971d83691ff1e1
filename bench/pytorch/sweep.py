#!/usr/bin/env python3
"""Checks seeded matrix products of PyTorch on the GPU against f64 on the CPU. Run it under the preload library.

Operands are contiguous, transposed, sliced or expanded. Cases run on several threads, each with its own stream.
"""

import argparse
import random
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import torch
from common import has_reached_jitgemm
from torch import Tensor

DEVICE = "cuda"
SIZES = [1, 7, 16, 33, 64, 100, 129, 256, 300]
ALIGNED_SIZES = [32, 48, 128, 272]  # PyTorch's integer and fp8 products demand such
FLOATS = {"bf16": torch.bfloat16, "f16": torch.float16, "f32": torch.float32, "f64": torch.float64}
DTYPES = {**FLOATS, "tf32": torch.float32, "i8": torch.int8, "e4m3": torch.float8_e4m3fn}
# The error allowed in a sum, as a share of the sum of its terms' magnitudes.
SUM_ERRORS = {"bf16": 2**-17, "f16": 2**-17, "f32": 2**-19, "tf32": 2**-10, "f64": 2**-48, "i8": 0, "e4m3": 2**-10}
BLOCK = 128  # the side of a block of fp8 values that share a scale


@dataclass
class Product:
    """result = activation(alpha * a @ b + beta * addend)"""

    result: Tensor
    a: Tensor
    b: Tensor
    addend: Tensor | None = None
    alpha: float = 1
    beta: float = 1
    activation: Callable[[Tensor], Tensor] | None = None


def scaled(matrix: Tensor, scales: Tensor) -> Tensor:
    """In f64 on the CPU. The scales divide the matrix evenly among them."""
    scales = torch.atleast_2d(scales).double()
    for axis in 0, 1:
        scales = scales.repeat_interleave(matrix.shape[axis] // scales.shape[axis], axis)
    return matrix.cpu().double() * scales


class Case:
    def __init__(self, seed: int, index: int, operator: str, type_name: str) -> None:
        self.index, self.operator, self.type_name = index, operator, type_name
        self.random = random.Random(f"{seed} {index}")
        self.generator = torch.Generator().manual_seed(self.random.getrandbits(32))
        self.m, self.n, self.k = self.random.choices(SIZES if operator in FLOAT_OPERATORS else ALIGNED_SIZES, k=3)
        self.batch = self.random.choice([2, 3, 5])
        self.views: list[str] = []

    def __str__(self) -> str:
        return f"{self.index} {self.operator} {self.type_name} {self.m}x{self.n}x{self.k} {' '.join(self.views)}"

    def contiguous(self, *shape: int) -> Tensor:
        values = torch.randn(shape, generator=self.generator, dtype=torch.float64)
        if self.type_name == "i8":
            values = (values * 50).clamp(-128, 127)
        return values.to(DTYPES[self.type_name]).to(DEVICE)

    def operand(self, *shape: int, views: str = "contiguous transposed sliced sliced-transposed expanded") -> Tensor:
        view = self.random.choice(views.split())
        self.views.append(view)
        if view == "expanded":
            return self.contiguous(1, *shape[1:]).expand(shape)
        *batch, rows, columns = (*shape[:-2], shape[-1], shape[-2]) if "transposed" in view else shape
        margin = 16 if self.operator not in FLOAT_OPERATORS else self.random.choice([1, 3, 8])
        margin *= "sliced" in view
        tensor = self.contiguous(*batch, rows + margin, columns + 2 * margin)[..., margin:, margin : margin + columns]
        return tensor.mT if "transposed" in view else tensor

    def factors(self) -> tuple[float, float]:
        return self.random.choice([1, -0.5, 2]), self.random.choice([0, 1, -1.5])

    def mm(self) -> Product:
        a, b = self.operand(self.m, self.k), self.operand(self.k, self.n)
        return Product(torch.mm(a, b), a, b)

    def addmm(self) -> Product:
        a, b, addend = self.operand(self.m, self.k), self.operand(self.k, self.n), self.operand(self.m, self.n)
        alpha, beta = self.factors()
        return Product(torch.addmm(addend, a, b, alpha=alpha, beta=beta), a, b, addend, alpha, beta)

    def addmm_activation(self) -> Product:
        a, b, bias = self.operand(self.m, self.k), self.operand(self.k, self.n), self.contiguous(self.n)
        use_gelu = self.random.choice([False, True])
        self.views.append("gelu" if use_gelu else "relu")
        activation = partial(torch.nn.functional.gelu, approximate="tanh") if use_gelu else torch.relu
        return Product(torch._addmm_activation(bias, a, b, use_gelu=use_gelu), a, b, bias, activation=activation)

    def bmm(self) -> Product:
        a, b = self.operand(self.batch, self.m, self.k), self.operand(self.batch, self.k, self.n)
        return Product(torch.bmm(a, b), a, b)

    def baddbmm(self) -> Product:
        a, b = self.operand(self.batch, self.m, self.k), self.operand(self.batch, self.k, self.n)
        addend = self.operand(self.batch, self.m, self.n)
        alpha, beta = self.factors()
        return Product(torch.baddbmm(addend, a, b, alpha=alpha, beta=beta), a, b, addend, alpha, beta)

    def linear(self) -> Product:
        x = self.operand(*self.random.choice([(), (self.batch,)]), self.m, self.k)
        weight, bias = self.operand(self.n, self.k), self.contiguous(self.n)
        return Product(torch.nn.functional.linear(x, weight, bias), x, weight.mT, bias)

    def einsum(self) -> Product:
        """Attention's scores, whose heads interleave in memory."""
        q, k = self.operand(self.m, self.batch, self.k), self.operand(self.n, self.batch, self.k)
        return Product(torch.einsum("mhk,nhk->hmn", q, k), q.permute(1, 0, 2), k.permute(1, 2, 0))

    def k_major_operands(self) -> tuple[Tensor, Tensor]:
        return (
            self.operand(self.m, self.k, views="contiguous sliced"),
            self.operand(self.k, self.n, views="transposed sliced-transposed"),
        )

    def int_mm(self) -> Product:
        a, b = self.k_major_operands()
        return Product(torch._int_mm(a, b), a, b)

    def scales(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator) + 0.5

    def scaled_mm(self, scale_a: Tensor, scale_b: Tensor, has_bias: bool) -> Product:
        a, b = self.k_major_operands()
        bias = self.scales(self.n).to(torch.bfloat16).to(DEVICE) if has_bias else None
        self.views += ["bias"] * has_bias
        result = torch._scaled_mm(a, b, scale_a.to(DEVICE), scale_b.to(DEVICE), bias=bias, out_dtype=torch.bfloat16)
        return Product(result, scaled(a, scale_a), scaled(b, scale_b), bias)

    def scaled_mm_tensors(self) -> Product:
        return self.scaled_mm(self.scales(), self.scales(), has_bias=self.index % 2 == 0)

    def scaled_mm_rows(self) -> Product:
        return self.scaled_mm(self.scales(self.m, 1), self.scales(1, self.n), has_bias=self.index % 2 == 0)

    def scaled_mm_blocks(self) -> Product:
        """1x128 by 128x128, which PyTorch has on Hopper alone. With four blocks along K no scales need padding."""
        self.n, self.k = BLOCK * self.random.choice([2, 3]), BLOCK * 4
        return self.scaled_mm(self.scales(4, self.m).mT, self.scales(self.n // BLOCK, 4).mT, has_bias=False)

    def worst_error(self) -> float:
        """As a share of what is allowed."""
        with torch.cuda.stream(torch.cuda.Stream()):
            product = OPERATORS[self.operator](self)
            result, a, b = (tensor.cpu().double() for tensor in (product.result, product.a, product.b))
            addend = product.beta * product.addend.cpu().double() if product.addend is not None else result.new_zeros(1)
        sums, magnitudes = product.alpha * (a @ b), abs(product.alpha) * (a.abs() @ b.abs())
        allowed = SUM_ERRORS[self.type_name] * magnitudes + 1e-300
        if product.result.is_floating_point():  # PyTorch may round before it adds, and after
            limits = torch.finfo(product.result.dtype)
            allowed = allowed + limits.eps * (sums.abs() + addend.abs() + limits.tiny)
        expected = sums + addend
        if product.activation:  # whose slope is below 2, and which is itself computed in f32
            expected, allowed = product.activation(expected), 2 * allowed + 2**-18 * expected.abs()
        return float(((result - expected).abs() / allowed).max())


def by_name(*operators: Callable[[Case], Product]) -> dict[str, Callable[[Case], Product]]:
    return {operator.__name__: operator for operator in operators}


PLAIN_OPERATORS = by_name(Case.mm, Case.addmm, Case.bmm, Case.baddbmm, Case.linear, Case.einsum)
FLOAT_OPERATORS = PLAIN_OPERATORS | by_name(Case.addmm_activation)
SCALED_OPERATORS = by_name(Case.scaled_mm_tensors, Case.scaled_mm_rows, Case.scaled_mm_blocks)
OPERATORS = FLOAT_OPERATORS | SCALED_OPERATORS | by_name(Case.int_mm)
KINDS = [(operator, type_name) for type_name in [*FLOATS, "tf32"] for operator in PLAIN_OPERATORS]
KINDS += [("addmm_activation", type_name) for type_name in ("bf16", "f16", "f32")] * 2
KINDS += [("int_mm", "i8")] * 3
KINDS += [(operator, "e4m3") for operator in SCALED_OPERATORS] * 2  # with and without a bias


def check(case: Case) -> float:
    try:
        error = case.worst_error()
    except (RuntimeError, ValueError) as failure:
        print(f"FAILED {case}: {failure}", flush=True)
        return float("inf")
    if not error <= 1:
        print(f"WRONG {case}: {error:.3g} times the error allowed", flush=True)
    return error


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=2 * len(KINDS))
    options = parser.parse_args()

    torch.set_num_threads(1)
    cases = [Case(options.seed, index, *KINDS[index % len(KINDS)]) for index in range(options.cases)]
    errors: list[float] = []
    for allows_tf32 in False, True:  # one setting for all threads
        torch.backends.cuda.matmul.allow_tf32 = allows_tf32
        with ThreadPoolExecutor(max_workers=12) as pool:
            errors += pool.map(check, [case for case in cases if (case.type_name == "tf32") == allows_tf32])
    right = [error for error in errors if error <= 1]
    print(
        f"{len(right)} of {len(cases)} cases match f64, with at most {max(right, default=0):.2f} of the error allowed"
    )
    if not has_reached_jitgemm():
        sys.exit("no call reached jitgemm: set LD_PRELOAD to libjitgemm_cublas.so")
    return int(len(right) < len(cases))


if __name__ == "__main__":
    sys.exit(main())
