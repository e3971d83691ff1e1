"""A seeded sweep of every function of the package, at random sizes and strides, against PyTorch in f64."""

import argparse
import math
import random
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import torch
from targets import Verdicts
from torch import Tensor
from torch.nn import functional

import jitgemm
from jitgemm import PackedWeight, ops

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "relu2": lambda x: x.relu().square(),
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
}


class Case:
    """Each method named after a function gives a result, and what it should be."""

    def __init__(self, seed: int, device: str, largest: int) -> None:
        self.rng, self.device, self.largest = random.Random(seed), device, largest
        self.generator = torch.Generator().manual_seed(seed)
        self.dtype = self.rng.choice([torch.bfloat16, torch.float16])
        self.m, self.n, self.k = self.size(), self.size(), self.size()

    def size(self) -> int:
        step = self.rng.choice([1, 8, 8])
        return step * round(math.pow(self.largest / step, self.rng.uniform(0.3, 1)))

    def tensor(self, *shape: int, scale: float = 1.0, dtype: torch.dtype | None = None) -> Tensor:
        """Row-major, column-major or padded."""
        kind = self.rng.choice(["rows", "rows", "columns", "padded"]) if len(shape) > 1 else "rows"
        stored = {"rows": shape, "columns": (*shape[:-2], *shape[:-3:-1]), "padded": (*shape[:-1], shape[-1] + 8)}[kind]
        memory = (torch.randn(stored, generator=self.generator) * scale).to(self.device).to(dtype or self.dtype)
        return memory.mT if kind == "columns" else memory[..., : shape[-1]]

    def weight(self, *shape: int) -> tuple[Tensor | PackedWeight, Tensor]:
        """Plain or packed, and in f64."""
        weight = self.tensor(*shape, scale=shape[-1] ** -0.5)
        if self.rng.random() < 0.5:
            return weight, weight.double()
        packed = PackedWeight.quantize(weight, self.rng.choice(["int4", "int8", "fp8", "mxfp4", "nvfp4"]))
        return packed, packed.dequantize().double()

    def matmul(self) -> tuple[Tensor, Tensor]:
        self.dtype = self.rng.choice([self.dtype, torch.float32, torch.float64])
        a, b = self.tensor(3, self.m, self.k), self.tensor(self.k, self.n, scale=self.k**-0.5).expand(2, 1, -1, -1)
        product = a.double() @ b.double()
        if self.rng.random() < 0.5:
            return jitgemm.matmul(a, b), product
        operands = (self.tensor(self.n), self.tensor(self.m, self.rng.choice([1, self.n])))
        result = jitgemm.matmul(a, b, epilogue=lambda acc, bias, r: ops.gelu(acc + bias) + r, operands=operands)
        return result, functional.gelu(product + operands[0]) + operands[1]

    def linear(self) -> tuple[Tensor, Tensor]:
        name, is_gated = self.rng.choice(list(ACTIVATIONS)), self.rng.random() < 0.5
        channels = self.n * (1 + is_gated)
        x, (weight, wide), bias = self.tensor(self.m, self.k), self.weight(channels, self.k), self.tensor(channels)
        residual, before = self.tensor(self.m, self.n), x.double() @ wide.T + bias
        expected = ACTIVATIONS[name](before[:, : self.n]) * (before[:, self.n :] if is_gated else 1) + residual
        return jitgemm.linear(x, weight, bias, activation=name, gated=is_gated, residual=residual), expected  # type: ignore[arg-type]

    def scaled_mm(self) -> tuple[Tensor, Tensor]:
        a, b = (self.tensor(*shape, dtype=torch.float8_e4m3fn) for shape in ((self.m, self.k), (self.k, self.n)))
        blocks = self.rng.choice([(self.m, self.k, self.n), (1, self.k, 1), (1, 128, 128)])
        scales, wide = [], []
        for matrix, (rows, columns) in ((a, blocks[:2]), (b, blocks[1:])):
            height, width = matrix.shape
            scales.append(self.tensor(-(-height // rows), -(-width // columns), scale=0.25, dtype=torch.float32))
            spread = scales[-1].repeat_interleave(rows, 0).repeat_interleave(columns, 1)[:height, :width]
            wide.append(matrix.double() * spread)
        return jitgemm.scaled_mm(a, b, scales[0], scales[1], out_dtype=torch.bfloat16), wide[0] @ wide[1]

    def grouped_mm(self) -> tuple[Tensor, Tensor]:
        ends = [*sorted(self.rng.randint(0, self.m) for _ in range(4)), self.m]
        a, (b, wide) = self.tensor(self.m, self.k), self.weight(5, self.n, self.k)
        offs = torch.tensor(ends, dtype=torch.int32, device=self.device)
        expected = torch.cat([rows.double() @ w.T for rows, w in zip(a.tensor_split(ends[:-1]), wide, strict=True)])
        return jitgemm.grouped_mm(a, b if isinstance(b, PackedWeight) else b.mT, offs), expected

    def moe(self) -> tuple[Tensor, Tensor]:
        x, weights = self.tensor(self.m, self.k), self.tensor(self.m, 2)
        (gate_up, wide_gate_up), (down, wide_down) = self.weight(6, 2 * self.n, self.k), self.weight(6, self.k, self.n)
        ids = torch.randint(6, (self.m, 2), generator=self.generator).to(self.device)
        gate, up = (x.double() @ wide_gate_up.mT).chunk(2, dim=-1)
        by_expert = (functional.silu(gate) * up) @ wide_down.mT
        chosen = by_expert[ids, torch.arange(self.m, device=self.device)[:, None]]
        return jitgemm.moe(x, gate_up, down, ids, weights), (chosen * weights[..., None]).sum(1)


FUNCTIONS = ("matmul", "linear", "scaled_mm", "grouped_mm", "moe")


def worst_error(function: str, seed: int, device: str, largest: int) -> float:
    """Of any element, in roundings of the result's type, against that element's size plus its row's typical one."""
    result, expected = getattr(Case(seed, device, largest), function)()
    unit = {torch.float32: 2.0**-19, torch.float64: 2.0**-48}.get(result.dtype, torch.finfo(result.dtype).eps)
    typical = expected.square().mean(-1, keepdim=True).sqrt() + expected.square().mean().sqrt()
    return float(((result.double() - expected).abs() / (expected.abs() + typical + 1e-30)).max() / unit)


def sweep(verdicts: Verdicts, seeds: range, device: str, largest: int, threads: int) -> None:
    with ThreadPoolExecutor(threads) as pool:  # the kernels compile side by side
        runs = {name: [pool.submit(worst_error, name, seed, device, largest) for seed in seeds] for name in FUNCTIONS}
    for name, futures in runs.items():
        errors = {seed: future.result() for seed, future in zip(seeds, futures, strict=True)}
        wrong = [seed for seed, error in errors.items() if not error <= 4]
        failures = f", and wrong for the seeds {wrong}" if wrong else ""
        verdicts.judge(f"{name}: {len(seeds)} cases, within {max(errors.values()):.2f} roundings{failures}", not wrong)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=12, help="for each function")
    options, verdicts = parser.parse_args(), Verdicts()
    sweep(verdicts, range(options.first_seed, options.first_seed + options.cases), "cuda", 1024, 12)
    return bool(verdicts.misses)


if __name__ == "__main__":
    sys.exit(main())
