#!/usr/bin/env python3
"""Times layers of experts in bf16 with Transformers and with jitgemm_moe, both in CUDA graphs.

Transformers' time is that of its grouped_mm implementation, or for one token of batched_mm if that is faster.
JITGEMM_DB names jitgemm's database. The exit status is 1 if outputs differ.
"""

import argparse
import csv
import os
import statistics
import sys
from pathlib import Path
from typing import Any

import torch
from binding import Layer, Routed, Runtime
from common import create_csv, positive
from torch import Tensor
from transformers import GptOssConfig, MixtralConfig, Qwen3MoeConfig
from transformers.models.gpt_oss.modeling_gpt_oss import GptOssExperts
from transformers.models.mixtral.modeling_mixtral import MixtralExperts
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts
from turns import Call, difference, record_turns, time_calls_us

MODELS = {  # the default configs have the other sizes
    "Qwen3-30B-A3B": (Qwen3MoeExperts, Qwen3MoeConfig()),
    "gpt-oss-20b": (GptOssExperts, GptOssConfig(num_local_experts=32)),
    "Mixtral-8x7B": (MixtralExperts, MixtralConfig()),
}
CLAMPED_SWIGLU = "g = min(acc_gate + gate_bias, 7); g * sigmoid(1.702 * g) * (clamp(acc_up + up_bias, -7, 7) + 1)"
WORKSPACE_BYTES = 512 << 20
Module = Any


def create_experts(name: str) -> Module:
    kind, config = MODELS[name]
    module = kind(config).to(torch.bfloat16)
    for parameter in module.parameters():
        parameter.normal_(std=config.hidden_size**-0.5)
    return module


def layer_of(module: Module) -> Layer:
    """gpt-oss stores its weights transposed, with the gate's columns between the others."""
    if not isinstance(module, GptOssExperts):
        return Layer(module.gate_up_proj, module.down_proj, None, "", {})
    weights, bias = module.gate_up_proj.mT, module.gate_up_proj_bias
    gate_up = torch.cat([weights[:, ::2], weights[:, 1::2]], dim=1).contiguous()
    columns = {"gate_bias": bias[:, ::2].contiguous(), "up_bias": bias[:, 1::2].contiguous()}
    return Layer(gate_up, module.down_proj.mT.contiguous(), module.down_proj_bias, CLAMPED_SWIGLU, columns)


def route(layer: Layer, top_k: int, tokens: int) -> Routed:
    """The most popular expert is drawn eight times as often as the least."""
    experts, hidden, _ = layer.down.shape
    ids = torch.multinomial(torch.linspace(1, 8, experts).expand(tokens, -1), top_k)
    weights = torch.randn(tokens, top_k).softmax(-1)
    return Routed(torch.randn(tokens, hidden).bfloat16(), ids, weights.bfloat16())


def race(module: Module, layer: Layer, runtime: Runtime, tokens: int, runs: int) -> tuple[list[list[float]], str]:
    """Gives each run's times of a call, jitgemm's first. Few tokens rotate through routings, so that they do not find
    their experts in the L2."""
    sets = [route(layer, module.config.num_experts_per_tok, tokens) for _ in range(16 if tokens == 1 else 2)]
    ours = [torch.empty_like(routed.tokens) for routed in sets]
    theirs: dict[int, Tensor] = {}
    stream = torch.cuda.current_stream().cuda_stream
    calls = [runtime.bind_layer(layer, routed, output, stream) for routed, output in zip(sets, ours, strict=True)]

    def implemented_by(name: str) -> Call:
        def call(index: int) -> None:
            module.config._experts_implementation = name
            theirs[index] = module(*sets[index])

        return call

    contenders: list[Call] = [lambda index: calls[index](), implemented_by("grouped_mm")]
    contenders += [implemented_by("batched_mm")] * (tokens == 1)
    for contender in contenders:
        contender(0)
    turns = record_turns(contenders, len(sets))
    times_us = [time_calls_us(turns) for _ in range(runs)]
    faults = (difference(theirs[index], output, roundings=3) for index, output in enumerate(ours))
    return times_us, next(filter(None, faults), "ok")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS), help="whose layers to time")
    parser.add_argument("--tokens", nargs="+", type=positive, default=[1, 16, 256, 4096], help="in a call")
    parser.add_argument("--runs", type=positive, default=3, help="races of each layer, whose median is reported")
    parser.add_argument("--csv", type=Path, default=os.devnull, help="write a row for each layer and run")
    parser.add_argument("--library", default="libjitgemm.so", help="the library's path, or its name")
    options = parser.parse_args()

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    torch.set_default_device("cuda")
    torch.cuda.set_stream(torch.cuda.Stream())
    runtime = Runtime(options.library, torch.empty(WORKSPACE_BYTES, dtype=torch.uint8))
    ratios, checks = [], set()
    with create_csv(parser, options.csv) as file:
        file.write("model,tokens,run,transformers_us,jitgemm_us,ratio,check\n")
        for name in options.models:
            module = create_experts(name)
            layer = layer_of(module)
            for tokens in options.tokens:
                times_us, check = race(module, layer, runtime, tokens, options.runs)
                pairs = [(min(theirs), ours) for ours, *theirs in times_us]
                csv.writer(file, lineterminator="\n").writerows(
                    [name, tokens, run, f"{theirs:.1f}", f"{ours:.1f}", f"{theirs / ours:.4f}", check]
                    for run, (theirs, ours) in enumerate(pairs, start=1)
                )
                ratios.append(statistics.median(theirs / ours for theirs, ours in pairs))
                checks.add(check)
                print(f"{name:14} {tokens:5} tokens: {ratios[-1]:.3f} times as fast, {check}", flush=True)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.3f}")
    return int(checks != {"ok"})


if __name__ == "__main__":
    sys.exit(main())
