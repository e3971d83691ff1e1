#!/usr/bin/env python3
"""Prints the problems that the ready kernels are chosen for: a seeded shape list of what programs ask for.

Usage: problems.py models | solvers | converted | rest | thin. The lists are apart, since their weights do not compare.

Every kind of input is drawn with its accumulators as D, in every order of summation that the rule can give it, since
the unfused form of any other problem runs on those kernels.
"""

import csv
import itertools
import math
import random
import sys
from collections.abc import Callable, Iterator

Sizes = tuple[int, int, int, int]  # m, n, k, batch
Draw = Callable[[random.Random, str], Sizes]
COLUMNS = (
    *("m", "n", "k", "batch", "layout", "type", "out", "bias", "activation", "addend", "scale_a", "scale_b"),
    *("gated", "grouped", "gathered", "epilogue", "pointers", "reproducible", "align_d", "weight"),
)
LAYOUTS = ("rcr", "rrr", "crr", "ccr")


def spread(rng: random.Random, least: int, most: int, step: int = 1) -> int:
    """A multiple of `step`, with every octave equally likely."""
    return max(step, round(math.exp(rng.uniform(math.log(least), math.log(most))) / step) * step)


def width(rng: random.Random) -> int:
    size = spread(rng, 512, 20000)
    return round(size / (step := 256 if size < 4096 else 1024)) * step


def layer(rng: random.Random, layout: str) -> Sizes:
    """A linear layer, or in `crr` its weights' gradient."""
    if layout == "crr":
        return width(rng), width(rng), spread(rng, 256, 65536), 1
    tokens = spread(rng, 1, 32768, 8 if layout == "ccr" else 1)
    return tokens, width(rng), width(rng), 1


def dense(rng: random.Random, _: str) -> Sizes:
    return spread(rng, 32, 12000, 16), spread(rng, 32, 12000, 16), spread(rng, 32, 12000, 16), 1


def heads(rng: random.Random, layout: str) -> Sizes:
    """Attention as batches of products."""
    length, depth, batch = spread(rng, 16, 2048, 16), rng.choice((64, 128)), spread(rng, 8, 512)
    rows = 1 if layout[0] == "r" and rng.random() < 0.25 else length
    return (rows, length, depth, batch) if layout == "rcr" else (rows, depth, length, batch)


def long_sum(rng: random.Random, _: str) -> Sizes:
    return spread(rng, 16, 1024, 16), spread(rng, 16, 1024, 16), spread(rng, 4096, 500000, 16), 1


def odd(rng: random.Random, layout: str) -> Sizes:
    """A vocabulary or a sequence of any length."""
    if rng.random() < 0.5:
        m, n, k, batch = heads(rng, layout)
        return (m | 1, n | 1, k, batch) if layout == "rcr" else (m | 1, n, k | 1, batch)
    tokens, words, hidden = spread(rng, 1, 32768), spread(rng, 1000, 150000) | 1, spread(rng, 512, 4096, 256)
    if layout == "crr":
        return words, hidden, max(tokens, 256), 1
    return (tokens, words, hidden, 1) if layout == "rcr" else (tokens, hidden, words, 1)


def update(rng: random.Random, _: str) -> Sizes:
    """The trailing update of a factorisation."""
    side = spread(rng, 128, 20000, 64)
    return side, side, spread(rng, 32, 1024, 32), 1


def solver(rng: random.Random, _: str) -> Sizes:
    """Sides of any parity."""
    return spread(rng, 64, 8000), spread(rng, 64, 8000), spread(rng, 64, 8000), 1


def blocks(rng: random.Random, _: str) -> Sizes:
    """A batch of square blocks."""
    side = spread(rng, 40, 1024, 8)
    return side, side, side, spread(rng, 16, 1000000 // side)


def tiny(rng: random.Random, _: str) -> Sizes:
    side = spread(rng, 2, 32)
    return side, side, side, 10**7 // side**2


# Among them they have each of the rule's orders, on either side of D, and the fewest tiles. The long sums
# are cut where only tiles of the rule's own depth can follow.
EACH_ORDER: tuple[Sizes, ...] = (
    (16, 16, 16, 1),
    (2048, 2048, 2048, 1),
    (64, 64, 262528, 1),
    (256, 256, 17280, 1),
    (8, 4096, 8192, 1),
    (4096, 8, 8192, 1),
    (16, 4096, 8192, 1),
    (4096, 16, 8192, 1),
)

# Only a tiny kernel that reads single elements suits odd sides, and that one then suits all others.
ODD_TINY: Sizes = (7, 7, 7, 100000)
EACH_COMPLEX_ORDER: tuple[Sizes, ...] = ((16, 16, 16, 1), (2048, 2048, 2048, 1), (64, 64, 262528, 1))
EACH_THIN_ORDER: tuple[Sizes, ...] = (
    (16, 64, 16, 1),
    (16, 16384, 2048, 1),
    (16, 1024, 1360, 1),
    (16, 64, 262528, 1),
    (16, 240, 147824, 1),
)
EACH_SPLIT_ORDER: tuple[Sizes, ...] = (
    (1024, 1024, 1024, 1),
    (1024, 1024, 262528, 1),
    (1120, 1120, 13200, 1),
    (4096, 4096, 4096, 1),
)

Kind = dict[str, object]
Problem = tuple[Kind, float, Sizes]  # with its weight


def bare_kinds() -> Iterator[Kind]:
    for name, layout in itertools.product(("bf16", "f16", "f32", "tf32", "f64"), LAYOUTS):
        yield {"type": name, "out": "f64" if name == "f64" else "f32", "layout": layout}
    yield {"type": "i8", "out": "i32", "layout": "rcr"}
    for name in ("e4m3", "e4m3xe5m2", "e5m2xe4m3"):
        for suffix in ("", "fast"):
            yield {"type": name + suffix, "out": "f32", "layout": "rcr"}
        for a, b in (("1x128", "128x128"), ("128x128", "1x128"), ("1x128", "1x128")):
            yield {"type": name, "out": "f32", "layout": "rcr", "scale_a": a, "scale_b": b}


def common_kinds() -> Iterator[tuple[Kind, float, dict[Draw, int]]]:
    """Each with the weight of one problem, and how many of each sort to draw."""
    for name, weight in (("bf16", 1.0), ("f16", 0.6)):
        for layout in LAYOUTS[:3]:
            kind: Kind = {"type": name, "layout": layout}
            yield kind, weight, {layer: 480 if layout == "rcr" else 280, dense: 120, heads: 40, long_sum: 60, odd: 60}
            yield {**kind, "addend": 1}, weight / 2, {layer: 30, update: 10}
            yield {**kind, "out": "f32"}, weight / 2, {layer: 30, dense: 10}
        yield {"type": name, "layout": "ccr"}, weight / 2, {dense: 30, heads: 10}
        yield {"type": name, "layout": "rcr", "bias": "column"}, weight, {layer: 160, odd: 20}
        yield {"type": name, "layout": "rrr", "bias": "column"}, weight, {layer: 60}
        for activation in ("gelu_tanh", "relu"):
            yield {"type": name, "layout": "rcr", "bias": "column", "activation": activation}, weight / 4, {layer: 30}
    for name, layout in itertools.product(("f32", "tf32", "f64"), LAYOUTS):
        kind = {"type": name, "layout": layout}
        yield kind, 0.3 if layout == "ccr" else 0.6, {layer: 0 if name == "f64" else 24, dense: 24, heads: 6, odd: 8}
        yield {**kind, "addend": 1}, 0.6 if name == "f64" else 0.2, {update: 20}
        if name != "f64" and layout == "rcr":
            yield {**kind, "bias": "column"}, 0.6, {layer: 40}
    yield {"type": "i8", "layout": "rcr"}, 0.3, {layer: 40}
    for name, scales in itertools.product(("e4m3", "e4m3fast"), ("tensor", "channel")):
        yield {"type": name, "layout": "rcr", "scale_a": scales, "scale_b": scales}, 0.3, {layer: 40}
    yield {"type": "e4m3", "layout": "rcr", "scale_a": "1x128", "scale_b": "128x128"}, 0.3, {layer: 40}


def models(rng: random.Random) -> Iterator[Problem]:
    yield from ((kind, 0.05, sizes) for kind in bare_kinds() for sizes in EACH_ORDER)
    for layout in LAYOUTS:  # reproducible f32 is not summed in f64
        yield from (({"type": "f32", "layout": layout, "reproducible": 1}, 0.05, sizes) for sizes in EACH_ORDER[:2])
    for kind, weight, counts in common_kinds():
        for draw, count in counts.items():
            yield from ((kind, weight, draw(rng, str(kind["layout"]))) for _ in range(count))


def each_cf32_alignment(kind: Kind, orders: tuple[Sizes, ...]) -> Iterator[Problem]:
    """No interpreter stands between a complex product and D."""
    for m, n, k, batch in orders:
        yield kind, 0.05, (m, n, k, batch)
        if kind["pointers"]:
            yield kind, 0.05, (m + 1, n + 1, k + 1, batch)
        else:
            yield {**kind, "align_d": 8}, 0.05, (m, n, k, batch)


def solvers(rng: random.Random) -> Iterator[Problem]:
    """Tiny matrices, complex types, arrays of pointers, and large split products.

    Where these lists have no kernel for a real product by pointers, it runs on copies, through the kernels for models
    and the interpreter.
    """
    for layout in LAYOUTS:
        for name in ("bf16", "f16", "tf32"):
            yield {"type": name, "out": "f32", "layout": layout}, 0.05, ODD_TINY
        for name in ("f32split", "f64split"):
            split: Kind = {"type": name, "layout": layout}
            yield from ((split, 0.1, sizes) for sizes in EACH_SPLIT_ORDER)
        for name, pointers in itertools.product(("bf16", "f16", "f32", "f64", "cf32", "cf64"), (0, 1)):
            kind: Kind = {"type": name, "layout": layout, "pointers": pointers}
            yield kind, 1.0, ODD_TINY
            if layout != "ccr":
                yield from ((kind, 0.2, tiny(rng, layout)) for _ in range(8))
            if name.startswith("c"):
                yield from ((kind, 0.05, sizes) for sizes in EACH_COMPLEX_ORDER)
            if name == "cf32":  # reproducible products have an order of their own, since they are not summed in f64
                yield from each_cf32_alignment({**kind, "reproducible": 0}, EACH_COMPLEX_ORDER)
                yield from each_cf32_alignment({**kind, "reproducible": 1}, EACH_COMPLEX_ORDER[1:2])
            if name.startswith("c") and not pointers:
                yield from ((kind, 0.3, draw(rng, layout)) for draw in (dense, solver) * 6)
                yield from (({**kind, "addend": 1}, 0.3, update(rng, layout)) for _ in range(6))
            if pointers and layout != "ccr":
                yield from (({**kind, "addend": turn % 2}, 0.3, blocks(rng, layout)) for turn in range(10))


def experts(rng: random.Random, _: str) -> Sizes:
    """Either product of a layer of experts, with a row for each of a token's choices."""
    count, top_k = rng.choice(((8, 2), (32, 4), (64, 8), (128, 8), (256, 8)))
    return top_k * spread(rng, 1, 8192), spread(rng, 512, 14336, 128), spread(rng, 512, 14336, 128), count


# The weights that the Python package's convert_ makes, each with the weight of its problems.
CONVERTED_TYPES: tuple[tuple[Kind, float], ...] = (
    ({"type": "bf16"}, 1.0),
    ({"type": "bf16xu4", "scale_b": "1x128"}, 1.0),
    ({"type": "bf16xi8", "scale_b": "1x128"}, 0.2),
    ({"type": "bf16xe4m3", "scale_b": "channel"}, 0.3),
    ({"type": "bf16xmxfp4"}, 0.3),
    ({"type": "bf16xnvfp4"}, 0.2),
    ({"type": "f16"}, 0.2),
    ({"type": "f16xu4", "scale_b": "1x128"}, 0.3),
)
EACH_PACKED_CUT: tuple[Sizes, ...] = ((32, 256, 262720, 1), (256, 512, 17344, 1))
GPT_OSS_GATE = (
    "t0 = min(acc_gate + x1:column:bf16, 7); "
    "(min(max(acc_up + x0:column:bf16, -7), 7) + 1) * (t0 * sigmoid(t0 * 1.702))"
)


def converted_roles(name: str) -> Iterator[tuple[Kind, float, Draw]]:
    """The list for models has the plain layers of 16 bits."""
    if "x" in name:
        yield {}, 1.0, layer
        yield {"bias": "column"}, 0.1, layer
        yield {"align_d": 2}, 0.02, layer
    yield {"gated": 1, "activation": "silu"}, 0.6, layer
    yield {"gated": 1, "activation": "gelu_tanh"}, 0.05, layer
    yield {"gated": 1, "activation": "silu", "grouped": 1, "gathered": 1}, 0.3, experts
    yield {"grouped": 1}, 0.3, experts
    if name == "bf16xmxfp4":
        yield {"gated": 1, "epilogue": GPT_OSS_GATE, "grouped": 1, "gathered": 1}, 0.6, experts
        yield {"bias": "column", "grouped": 1}, 0.6, experts


def converted(rng: random.Random) -> Iterator[Problem]:
    """Gated layers, experts and packed weights."""
    for formats, type_weight in CONVERTED_TYPES:
        for role, weight, draw in converted_roles(str(formats["type"])):
            kind = {**formats, **role, "layout": "rcr"}
            yield from ((kind, type_weight * weight, draw(rng, "rcr")) for _ in range(120))
            if not role.get("gated") and draw is layer:
                yield from ((kind, 0.01, sizes) for sizes in EACH_PACKED_CUT)


def anything(rng: random.Random, step: int) -> Sizes:
    """From a short K to a long one, and at times a batch."""
    if rng.random() < 0.2:
        return (
            spread(rng, 32, 2048, step),
            spread(rng, 32, 2048, step),
            spread(rng, 16, 2048, step),
            spread(rng, 4, 2000),
        )
    return spread(rng, 16, 32000, step), spread(rng, 16, 32000, step), spread(rng, 16, 32000, step), 1


def rare_kinds() -> Iterator[tuple[Kind, int]]:
    """Each with the step of its sizes. Those that come twice get twice the problems."""
    for name, layout in itertools.product(("bf16", "f16", "f32", "tf32", "f64", "cf32", "cf64"), LAYOUTS):
        kind: Kind = {"type": name, "layout": layout}
        yield from ((kind, 16), (kind, 16), (kind, 1), (kind, 1), ({**kind, "pointers": 1}, 8))
        if name.endswith("16"):
            yield from (({**kind, "out": "f32"}, 16),) * 2
        elif name[0] != "c":
            yield from (({**kind, "addend": 1}, 16), (kind, 1), (kind, 1))
    for name, layout, activation in itertools.product(("bf16", "f16"), LAYOUTS[:2], ("none", "relu", "gelu_tanh")):
        for addend in (0, 1):
            yield {"type": name, "layout": layout, "bias": "column", "activation": activation, "addend": addend}, 16
    scalings = (("tensor", "tensor"), ("channel", "channel"), ("1x128", "128x128"))
    for name, (a, b) in itertools.product(("e4m3", "e4m3fast", "e5m2xe4m3", "e4m3xe5m2"), scalings):
        yield {"type": name, "layout": "rcr", "scale_a": a, "scale_b": b}, 128
    for _ in range(2):
        yield {"type": "i8", "layout": "rcr"}, 16


def rest(rng: random.Random) -> Iterator[Problem]:
    """The other calls of cuBLAS. All weigh alike, so the kernels go where the earlier lists do worst."""
    for kind, step in rare_kinds():
        for _ in range(96):
            m, n, k, batch = anything(rng, step)
            if "pointers" in kind:
                m, n, k = (spread(rng, 8, 1024, 8) for _ in range(3))
                batch = spread(rng, 4, min(100000, 10**11 // (m * n * k)))
            elif rng.random() < 0.1 and (step == 128 or "bias" in kind):  # the skinny family's order
                m, n, k = spread(rng, 1, 16), width(rng), width(rng)
            yield kind, 1.0, (m, n, k, 1 if "scale_a" in kind or "bias" in kind else batch)
    for name, layout in itertools.product(("bf16", "f16", "f32", "f64", "cf32", "cf64"), LAYOUTS):
        for _ in range(40):
            m, n, k = (rng.randint(2, 32) for _ in range(3))
            yield {"type": name, "layout": layout}, 1.0, (m, n, k, spread(rng, 1000, 500000))


def thin(rng: random.Random) -> Iterator[Problem]:
    """Complex products with few rows, as in block Krylov methods. The rule swaps them."""
    for name, layout, pointers in itertools.product(("cf32", "cf64"), LAYOUTS, (0, 1)):
        kind: Kind = {"type": name, "layout": layout, "pointers": pointers}
        yield from ((kind, 0.05, sizes) for sizes in EACH_THIN_ORDER)
        if name == "cf32":
            yield from each_cf32_alignment(kind, EACH_THIN_ORDER)
        for turn in range(16 if pointers else 64):
            step = 8 if turn % 4 else 1
            rows = rng.choice((spread(rng, 1, 48, step),) * 3 + (rng.choice((80, 96, 144)),))
            if pointers:
                yield kind, 1.0, (rows, spread(rng, 64, 1024, 8), spread(rng, 8, 1024, 8), spread(rng, 4, 4000))
            else:
                yield kind, 1.0, (rows, spread(rng, 64, 32000, step), spread(rng, 16, 32000, step), 1)


def main() -> None:
    lists = {draw.__name__: draw for draw in (models, solvers, converted, rest, thin)}
    problems = lists[sys.argv[1]](random.Random(1))
    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for kind, weight, sizes in problems:
        writer.writerow({**dict(zip(COLUMNS, sizes, strict=False)), **kind, "weight": weight})


if __name__ == "__main__":
    main()
