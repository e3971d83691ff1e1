"""The models that compare.py times. Each line of stdin names a method of Bench and its arguments, in JSON."""

import json
import sys
import time
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import linear, rms_norm, scaled_dot_product_attention, silu
from transformers import GPT2Config, GPT2LMHeadModel

DEVICE = "cuda"
GEMM_OPERATORS = {"aten::mm", "aten::addmm", "aten::bmm", "aten::baddbmm"}


class Gpt2:
    """Hugging Face's default GPT-2 in bf16, learning one batch with AdamW. The arguments serve to make a tiny one."""

    def __init__(
        self, device: str = DEVICE, config: GPT2Config | None = None, sequences: int = 16, tokens: int = 1024
    ) -> None:
        config = config or GPT2Config()
        with torch.device(device):
            self.model = GPT2LMHeadModel(config).to(torch.bfloat16).train()
            # Some tokens are far more common than others, so there is something to learn.
            self.batch = (torch.rand(sequences, tokens) ** 8 * (config.vocab_size - 1)).long()
        self.optimizer = torch.optim.AdamW(self.model.parameters(), lr=1e-4, fused=True)

    def step(self) -> Tensor:
        loss = self.model(input_ids=self.batch, labels=self.batch, use_cache=False).loss
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.detach()


def random(*shape: int, scale: float = 1.0) -> Tensor:
    return torch.empty(shape, device=DEVICE, dtype=torch.bfloat16).normal_(std=scale)


class Llama:
    """Eight layers of Llama-3-8B's shape and its head, with random weights and without rotary embeddings."""

    depth, hidden, kv_width, head_width, inner, vocabulary, context = 8, 4096, 1024, 128, 14336, 128256, 1024

    def __init__(self) -> None:
        hidden, kv_width, inner = self.hidden, self.kv_width, self.inner
        shapes = [(hidden, hidden), (kv_width, hidden), (kv_width, hidden), (hidden, hidden)]
        shapes += [(inner, hidden), (inner, hidden), (hidden, inner)]
        self.layers = [[random(n, k, scale=k**-0.5) for n, k in shapes] for _ in range(self.depth)]
        self.head = random(self.vocabulary, hidden, scale=hidden**-0.5)

    def heads(self, x: Tensor) -> Tensor:
        return x.unflatten(-1, (-1, self.head_width)).transpose(1, 2)

    def forward(self, x: Tensor, cache: Tensor | None) -> Tensor:
        """Prefills without a cache. With one, which all layers share, it decodes the token in its last place."""
        for query, key, value, out, gate, up, down in self.layers:
            h = rms_norm(x, [self.hidden])
            q, k, v = (self.heads(linear(h, weight)) for weight in (query, key, value))
            if cache is not None:
                cache[0, :, :, -1:], cache[1, :, :, -1:] = k, v
                k, v = cache[0], cache[1]
            attended = scaled_dot_product_attention(q, k, v, is_causal=cache is None, enable_gqa=True)
            x = x + linear(attended.transpose(1, 2).flatten(2), out)
            h = rms_norm(x, [self.hidden])
            x = x + linear(silu(linear(h, gate)) * linear(h, up), down)
        return linear(rms_norm(x[:, -1].contiguous(), [self.hidden]), self.head)


class Bench:
    def __init__(self) -> None:
        self.gpt2: Gpt2 | None = None
        self.llama: Llama | None = None
        self.work: Callable[[], object] = lambda: None
        self.graph_inputs: object = None  # a graph does not keep its tensors alive

    def time_ms(self, calls: int) -> float:
        """Of what ran last."""
        self.work()
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            self.work()
        torch.cuda.synchronize()
        return (time.perf_counter() - start) * 1e3 / calls

    def train_gpt2(self, steps: int) -> list[float]:
        torch.manual_seed(0)
        self.gpt2 = Gpt2()
        self.work = self.gpt2.step
        losses = [float(self.gpt2.step()) for _ in range(steps)]
        torch.cuda.empty_cache()  # the other process needs as much
        return losses

    def profile_gpt2(self) -> tuple[float, float]:
        """The milliseconds of one step in jitgemm's kernels, and in other kernels of matrix products."""
        assert self.gpt2
        with torch.profiler.profile() as profile:
            self.gpt2.step()
            torch.cuda.synchronize()
        events = profile.events()
        served_us = sum(event.time_range.elapsed_us() for event in events if event.name.startswith("jitgemm_"))
        kernels = [kernel for event in events if event.name in GEMM_OPERATORS for kernel in event.kernels]
        return served_us / 1e3, sum(k.duration for k in kernels if not k.name.startswith("jitgemm_")) / 1e3

    def run_llama(self, sequences: int, tokens: int, mode: str) -> list[float]:
        """Returns some of the logits."""
        torch.cuda.empty_cache()
        torch.manual_seed(0)
        llama = self.llama = self.llama or Llama()
        x = random(sequences, tokens, llama.hidden)
        cache_shape = (2, sequences, llama.kv_width // llama.head_width, llama.context, llama.head_width)
        cache = random(*cache_shape) if tokens == 1 else None
        self.work = lambda: llama.forward(x, cache)
        logits = llama.forward(x, cache)
        if mode == "graph":
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph):
                logits = llama.forward(x, cache)
            self.work, self.graph_inputs = graph.replay, (x, cache, logits)
            graph.replay()
        return [float(logit) for logit in logits[-1, :256].cpu()]


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    bench = Bench()
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(bench, method)(*arguments)), file=replies, flush=True)


if __name__ == "__main__":
    main()
