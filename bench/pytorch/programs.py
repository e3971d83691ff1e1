"""The programs that first_runs.py times. `programs.py NAME [--tiny]` prints an empty line once its imports are done
and the CUDA context exists, and waits for the end of its input. It then runs the program, and prints a line of JSON.

The clock starts before any model, data or cuBLAS handle exists.
It stops when the GPU has finished the program's work. The results are hashed after that.
"""

import hashlib
import json
import random
import sys
import time

import torch
from common import has_reached_jitgemm
from models import DEVICE, Gpt2
from torch import Tensor
from transformers import BertConfig, BertForSequenceClassification, GPT2Config, LlamaConfig, LlamaForCausalLM

TINY_LAYERS = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 2}


class Programs:
    """Each program returns its results. A tiny one runs on the CPU, and shows only that the code works."""

    def __init__(self, is_tiny: bool) -> None:
        self.is_tiny = is_tiny
        self.device = "cpu" if is_tiny else DEVICE
        self.lengths = random.Random(0)
        self.steps_ms: list[float] = []  # of a program that times its steps
        torch.manual_seed(0)

    def time_when_idle_s(self) -> float:
        """The first call creates the CUDA context."""
        if not self.is_tiny:
            torch.cuda.synchronize()
        return time.perf_counter()

    def chat(self) -> list[Tensor]:
        """Greedy replies from layers of Llama-2-7B's shape in bf16. Their logits are the result."""
        torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN's plan for each new length would hide the GEMMs' time
        replies, reply_tokens, longest_prompt = (3, 4, 24) if self.is_tiny else (16, 24, 1500)
        config = LlamaConfig(**TINY_LAYERS if self.is_tiny else {"num_hidden_layers": 8}, eos_token_id=None)
        with torch.device(self.device):
            model = LlamaForCausalLM(config).to(torch.bfloat16).eval()
        logits: list[Tensor] = []
        for _ in range(replies):
            prompt = torch.randint(config.vocab_size, (1, self.lengths.randint(8, longest_prompt)), device=self.device)
            reply = model.generate(
                prompt,
                attention_mask=torch.ones_like(prompt),
                max_new_tokens=reply_tokens,
                do_sample=False,
                output_logits=True,
                return_dict_in_generate=True,
            )
            logits += reply.logits
        return logits

    def bert(self) -> list[Tensor]:
        """BERT-base learns to classify texts, with AdamW and autocast to bf16. Its weights are the result."""
        torch.backends.cuda.enable_cudnn_sdp(False)
        steps, texts = (3, 4) if self.is_tiny else (100, 32)
        config = BertConfig(**TINY_LAYERS if self.is_tiny else {})
        with torch.device(self.device):
            model = BertForSequenceClassification(config).train()
        model.bert.embeddings.requires_grad_(False)  # their gradients may be summed in any order
        optimizer = torch.optim.AdamW(model.parameters(), lr=2e-5, fused=True)
        for _ in range(steps):
            # Most texts are short, so the longest differs from batch to batch.
            lengths = [min(round(self.lengths.lognormvariate(3.2, 0.55)) + 2, 128) for _ in range(texts)]
            mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).to(self.device)
            tokens = torch.randint(1, config.vocab_size, mask.shape, device=self.device) * mask
            with torch.autocast(self.device, torch.bfloat16):
                loss = model(input_ids=tokens, attention_mask=mask, labels=tokens[:, 0] % 2).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return list(model.parameters())

    def lu(self) -> list[Tensor]:
        """The trailing updates of a blocked LU in f64, in place. The panels are not factored, since that is no GEMM."""
        size, block = (64, 16) if self.is_tiny else (10240, 256)
        matrix = torch.empty(size, size, dtype=torch.float64, device=self.device)
        matrix.normal_(std=1 / size)  # small entries keep the updates from overflowing
        for start in range(0, size - block, block):
            panel, rest = slice(start, start + block), slice(start + block, size)
            matrix[rest, rest].addmm_(matrix[rest, panel], matrix[panel, rest], alpha=-1)
        return [matrix]

    def gpt2(self) -> list[Tensor]:
        """The first 10 of the training steps that compare.py times. The weights are the result."""
        gpt2 = Gpt2(self.device, GPT2Config(n_embd=32, n_head=2, n_layer=2), 2, 8) if self.is_tiny else Gpt2()
        for _ in range(10):
            start_s = self.time_when_idle_s()
            gpt2.step()
            self.steps_ms.append((self.time_when_idle_s() - start_s) * 1e3)
        return list(gpt2.model.parameters())


def digest(results: list[Tensor]) -> str:
    """Ends the process if a result is not finite, since NaNs would agree whatever made them."""
    hasher = hashlib.sha256()
    for result in results:
        if not result.isfinite().all():
            sys.exit("a result is not finite")
        words = result.detach().flatten().view(torch.int16)
        sums = [part.sum(dtype=torch.int64) for part in words.chunk(8)]  # hashing gigabytes would take seconds
        hasher.update(torch.stack(sums).cpu().numpy())
    return hasher.hexdigest()[:16]


def main() -> None:
    programs = Programs(is_tiny="--tiny" in sys.argv)
    programs.time_when_idle_s()
    print(flush=True)
    sys.stdin.read()
    start_s = programs.time_when_idle_s()
    results = getattr(programs, sys.argv[1])()
    wall_s = programs.time_when_idle_s() - start_s
    report = {"wall_s": wall_s, "steps_ms": programs.steps_ms, "has_reached_jitgemm": has_reached_jitgemm()}
    print(json.dumps({**report, "digest": digest(results)}))


if __name__ == "__main__":
    main()
