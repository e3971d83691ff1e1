"""Times Transformers' models in CUDA graphs, with and without convert_. Their weights are random."""

import argparse
import copy
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from targets import Verdicts, race
from torch import Tensor

import jitgemm

CONTEXT_TOKENS = 1024
MODELS: dict[str, dict[str, int]] = {
    "llama": {  # eight layers of Llama-3-8B
        "num_hidden_layers": 8,
        "hidden_size": 4096,
        "intermediate_size": 14336,
        "num_attention_heads": 32,
        "num_key_value_heads": 8,
        "head_dim": 128,
        "vocab_size": 128256,
    },
    "qwen3_moe": {  # four of Qwen3-30B-A3B
        "num_hidden_layers": 4,
        "hidden_size": 2048,
        "moe_intermediate_size": 768,
        "num_experts": 128,
        "num_experts_per_tok": 8,
        "num_attention_heads": 32,
        "num_key_value_heads": 4,
        "head_dim": 128,
        "vocab_size": 151936,
    },
}


class Row(NamedTuple):
    sequences: int
    tokens: int  # 1 for decoding
    speedup: float  # the target


RUNS: dict[str, tuple[str, Any, list[Row]]] = {
    "llama": ("llama", None, [Row(1, 1, 1.1), Row(16, 1, 1.1), Row(1, 2048, 1.05)]),
    "llama-int4": ("llama", "int4", [Row(1, 1, 2), Row(16, 1, 2)]),
    "qwen": ("qwen3_moe", None, [Row(1, 1, 1.3), Row(16, 1, 1.3)]),
}


def build(kind: str, sizes: dict[str, int], device: str) -> Any:
    experts = {"experts_implementation": "grouped_mm"} if "num_experts" in sizes else {}
    config = transformers.AutoConfig.for_model(kind, **sizes)
    with torch.device(device):
        options = {"dtype": torch.bfloat16, "attn_implementation": "sdpa", **experts}
        return transformers.AutoModelForCausalLM.from_config(config, **options).eval()


class FullCache:
    """Keys and values that all layers share. Each step decodes into their last place, so a graph can repeat it."""

    def __init__(self, model: Any, sequences: int) -> None:
        shape = (2, sequences, model.config.num_key_value_heads, CONTEXT_TOKENS, model.config.head_dim)
        self.keys, self.values = torch.randn(shape, device=model.device, dtype=model.dtype)

    def update(self, keys: Tensor, values: Tensor, *_: object) -> tuple[Tensor, Tensor]:
        self.keys[:, :, -1:], self.values[:, :, -1:] = keys, values
        return self.keys, self.values


def step_of(model: Any, row: Row) -> Callable[[], Tensor]:
    """A step gives each sequence's last logits. It runs the model's own layers, without the code that builds masks."""
    torch.manual_seed(0)
    body = model.model
    ids = torch.randint(model.config.vocab_size, (row.sequences, row.tokens), device=model.device)
    cache = FullCache(model, row.sequences) if row.tokens == 1 else None
    positions = torch.arange(row.tokens, device=model.device)[None] + (CONTEXT_TOKENS - 1 if cache else 0)
    rotation = body.rotary_emb(body.embed_tokens(ids), positions)

    def step() -> Tensor:
        hidden = body.embed_tokens(ids)
        for layer in body.layers:
            hidden = layer(hidden, attention_mask=None, position_embeddings=rotation, past_key_values=cache)
        return model.lm_head(body.norm(hidden[:, -1]))

    return step


class Captured:
    def __init__(self, step: Callable[[], Tensor]) -> None:
        self.step, self.graph = step, torch.cuda.CUDAGraph()  # the step keeps the graph's inputs alive
        with jitgemm.preparing():
            step()
        with torch.cuda.graph(self.graph):
            self.logits = step()

    def time_ms(self, replays: int = 5) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        self.graph.replay()
        start.record()
        for _ in range(replays):
            self.graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / replays


def compare(verdicts: Verdicts, name: str) -> None:
    kind, weights, rows = RUNS[name]
    stock = build(kind, MODELS[kind], "cuda")
    converted = jitgemm.convert_(copy.deepcopy(stock), weights)
    for row in rows:
        start_s = time.perf_counter()
        theirs, ours = Captured(step_of(stock, row)), Captured(step_of(converted, row))
        theirs_ms, ours_ms = race(theirs.time_ms, ours.time_ms, rounds=5)
        likeness = float(torch.cosine_similarity(theirs.logits.float(), ours.logits.float()).mean())
        verdicts.judge(
            f"{name}, {row.sequences} x {row.tokens} tokens: {ours_ms:.3f} ms against {theirs_ms:.3f} ms, "
            f"{theirs_ms / ours_ms:.2f} times for a target of {row.speedup}; the logits' cosine is {likeness:.4f}; "
            f"took {time.perf_counter() - start_s:.0f} s",
            theirs_ms / ours_ms >= row.speedup and likeness > (0.5 if weights else 0.95),
        )


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=RUNS, action="append")
    parser.add_argument("--budget-ms", type=int, default=400, help="for each search; 0 for no limit")
    options, verdicts = parser.parse_args(), Verdicts()
    jitgemm.configure(budget_ms=options.budget_ms)
    for name in options.only or RUNS:
        compare(verdicts, name)
    return bool(verdicts.misses)


if __name__ == "__main__":
    sys.exit(main())
