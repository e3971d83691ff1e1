#!/usr/bin/env python3
"""Prints a seeded shape list over every type, layout, alignment, fusion, format and kind of batch.

Each problem is drawn with a time from a microsecond to tens of milliseconds, with every octave equally likely. Its
suite names its kind, so that the gaps of one kind show together.
"""

import argparse
import csv
import math
import random
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

Cells = dict[str, str | int]
COLUMNS = (
    *("suite", "m", "n", "k", "batch", "layout", "type", "out", "align_a", "align_b", "align_d", "bias"),
    *("activation", "addend", "scale_a", "scale_b", "gated", "grouped", "pointers", "epilogue"),
)
LAYOUTS = [a + b + d for a in "rc" for b in "rc" for d in "rc"]
PROGRAMS = (
    "acc * gate:matrix + residual:matrix",
    "r = relu(acc + bias:column); r * r",
    "30 * tanh(acc / 30)",
    "h = acc + bias:column; store(hidden, h); gelu(h)",
)
SHORTEST_US, LONGEST_US = 1, 30000
MOST_BYTES = 4e9

# An H100's rates, in bytes and in operations of f16 a microsecond.
MEMORY_RATE, TENSOR_RATE = 3e6, 7e8


@dataclass
class Draft:
    cells: Cells
    element_bytes: float = 2
    speed: float = 1  # of its arithmetic, against f16's
    step: int = 16  # of n and k
    sides: tuple[int, int] = (16, 32768)
    batches: tuple[int, int] = (1, 1)
    fixed: dict[str, tuple[int, int]] = field(default_factory=dict)  # ranges in place of `sides`


def spread(rng: random.Random, least: float, most: float) -> float:
    return math.exp(rng.uniform(math.log(least), math.log(most)))


def half(rng: random.Random) -> str:
    return rng.choice(("bf16", "bf16", "f16"))


def typed(rng: random.Random, *names: str) -> Draft:
    facts = {"f32": (4, 0.07), "tf32": (4, 0.5), "f64": (8, 0.08), "cf32": (8, 0.018), "cf64": (16, 0.02)}
    name = rng.choice(names)
    element_bytes, speed = facts.get(name.removesuffix("split"), (2, 1))
    return Draft({"type": name, "layout": rng.choice(LAYOUTS)}, element_bytes, speed)


def plain(rng: random.Random) -> Draft:
    draft = typed(rng, half(rng))
    draft.cells["out"] = rng.choice((draft.cells["type"],) * 3 + ("f32",))
    return draft


def decode(rng: random.Random) -> Draft:
    return Draft({"type": half(rng), "layout": "rcr"}, step=128, fixed={"m": (1, 128), "n": (512, 200000)})


def ragged(rng: random.Random) -> Draft:
    """Sides of any parity, or of whole vectors with an operand that starts between two."""
    draft = typed(rng, "bf16", "f16", "tf32", "f32", "f64")
    draft.step = rng.choice((1, 1, 8))
    if draft.step == 8 and rng.random() < 0.5:
        draft.cells[rng.choice(("align_a", "align_b", "align_d"))] = int(draft.element_bytes)
    return draft


def wide_types(rng: random.Random) -> Draft:
    draft = typed(rng, "f32", "tf32", "f64")
    draft.cells["addend"] = rng.randrange(2)
    return draft


def complex_types(rng: random.Random) -> Draft:
    return typed(rng, "cf32", "cf64")


def split(rng: random.Random) -> Draft:
    draft = typed(rng, "f32split", "f64split")
    draft.sides = (1024, 16384)
    return draft


def eight_bits(rng: random.Random) -> Draft:
    if rng.random() < 0.3:
        return Draft({"type": "i8", "layout": "rcr"}, 1, 2)
    scale_a, scale_b = rng.choice((("tensor", "tensor"), ("channel", "channel"), ("1x128", "128x128")))
    name = rng.choice(("e4m3", "e4m3fast", "e5m2xe4m3"))
    return Draft({"type": name, "layout": "rcr", "scale_a": scale_a, "scale_b": scale_b}, 1, 2, step=512)


def narrow_integers(rng: random.Random) -> Draft:
    """cuBLAS has none of these, so only their floor tells."""
    name, element_bytes, speed = rng.choice((("u8xi8", 1, 2), ("i4", 0.5, 2), ("b1", 0.125, 8)))
    return Draft({"type": name, "layout": rng.choice(LAYOUTS)}, element_bytes, speed, step=128)


def batched(rng: random.Random) -> Draft:
    draft = typed(rng, "bf16", "f16", "tf32", "f32", "f64")
    draft.sides, draft.batches, draft.step = (33, 2048), (2, 4096), rng.choice((1, 16, 16))
    return draft


def tiny(rng: random.Random) -> Draft:
    draft = typed(rng, "bf16", "f32", "f64", "cf32")
    draft.sides, draft.batches, draft.step = (2, 32), (1000, 4000000), 1
    return draft


def pointers(rng: random.Random) -> Draft:
    draft = typed(rng, "f16", "f32", "f64", "cf64")
    draft.cells["pointers"] = 1
    draft.sides, draft.batches, draft.step = (8, 1024), (4, 100000), 8
    return draft


def fused(rng: random.Random) -> Draft:
    activation = rng.choice(("none", "relu", "gelu_tanh"))
    cells: Cells = {"type": half(rng), "layout": rng.choice(("rcr", "rrr")), "activation": activation}
    return Draft(cells | {"bias": "column", "addend": rng.randrange(2)})


def program(rng: random.Random) -> Draft:
    return Draft({"type": half(rng), "layout": "rcr", "epilogue": rng.choice(PROGRAMS)}, step=64)


def gated(rng: random.Random) -> Draft:
    return Draft({"type": half(rng), "layout": "rcr", "gated": 1, "activation": "silu"}, speed=0.5, step=64)


def weights(rng: random.Random) -> Cells:
    name = rng.choice(("i4", "u4", "i8", "e4m3", "mxfp4", "nvfp4"))
    return {"type": f"bf16x{name}", "layout": "rcr", "scale_b": "channel" if name == "e4m3" else ""}


def packed(rng: random.Random) -> Draft:
    return Draft(weights(rng), 1, step=128, sides=(512, 32768), fixed={"m": (1, 8192)})


def grouped(rng: random.Random) -> Draft:
    cells = weights(rng) if rng.random() < 0.4 else {"type": "bf16", "layout": "rcr"}
    return Draft(cells | {"grouped": 1}, step=128, sides=(512, 16384), batches=(4, 256), fixed={"m": (8, 65536)})


# Each kind, and its share of the problems.
KINDS: dict[Callable[[random.Random], Draft], int] = {
    **{plain: 16, decode: 8, ragged: 10, wide_types: 10, complex_types: 4, split: 3, eight_bits: 8, narrow_integers: 2},
    **{batched: 6, tiny: 4, pointers: 4, fused: 6, program: 4, gated: 3, packed: 7, grouped: 5},
}


def draw_sizes(rng: random.Random, draft: Draft) -> dict[str, int]:
    sizes = {"batch": round(spread(rng, *draft.batches))}
    for side in "mnk":
        step = 1 if side == "m" and "m" in draft.fixed else min(draft.step, 16) if side == "m" else draft.step
        sizes[side] = max(step, round(spread(rng, *draft.fixed.get(side, draft.sides)) / step) * step)
    return sizes


def time_us(draft: Draft, sizes: dict[str, int]) -> float:
    """Roughly; infinite for a problem that takes too much memory."""
    m, n, k, batch = (sizes[name] for name in ("m", "n", "k", "batch"))
    entries = 1 if draft.cells.get("grouped") else batch
    moved = draft.element_bytes * (entries * m * k + batch * k * n) + max(draft.element_bytes, 2) * entries * m * n
    if moved > MOST_BYTES:
        return math.inf
    return 1 + max(moved / MEMORY_RATE, 2 * entries * m * n * k / (draft.speed * TENSOR_RATE))


def draw(rng: random.Random, longest_us: float = LONGEST_US) -> Cells:
    (kind,) = rng.choices(list(KINDS), list(KINDS.values()))
    draft, wanted_us = kind(rng), spread(rng, SHORTEST_US, longest_us)
    tries = (draw_sizes(rng, draft) for _ in range(200))
    sizes = min(tries, key=lambda own: abs(math.log(time_us(draft, own) / wanted_us)))
    return {"suite": kind.__name__, **sizes, **draft.cells}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--longest-us", type=float, default=LONGEST_US)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    writer.writerows(draw(rng, arguments.longest_us) for _ in range(arguments.count))


if __name__ == "__main__":
    main()
