"""GPT-2's perplexity with its weights quantized and dequantized. It needs the model's files, but no GPU."""

import argparse
import copy
import math
import sys
from pydoc_data.topics import topics
from typing import Any

import torch
import transformers
from targets import Verdicts

import jitgemm

WINDOWS, WINDOW_TOKENS = 8, 512


def perplexity(model: Any, windows: torch.Tensor) -> float:
    return math.exp(sum(float(model(ids[None], labels=ids[None]).loss) for ids in windows) / len(windows))


def requantized(model: Any, format: Any, with_head: bool) -> Any:
    """As in convert_, the embedding keeps the weights that it shares with the head."""
    model = copy.deepcopy(model)
    for layer in model.modules():
        if isinstance(layer, transformers.Conv1D):
            layer.weight = torch.nn.Parameter(jitgemm.PackedWeight.quantize(layer.weight.T, format).dequantize().T)
        elif with_head and layer is model.lm_head:
            layer.weight = torch.nn.Parameter(jitgemm.PackedWeight.quantize(layer.weight, format).dequantize())
    return model


@torch.no_grad()
def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="openai-community/gpt2", help="a name on Hugging Face, or a folder")
    parser.add_argument("--format", default="int8")
    options, verdicts = parser.parse_args(), Verdicts()
    model = transformers.GPT2LMHeadModel.from_pretrained(options.model).eval()
    text = " ".join(" ".join(topics[name] for name in ("objects", "execmodel", "naming", "types")).split())
    ids = transformers.AutoTokenizer.from_pretrained(options.model)(text, return_tensors="pt", verbose=False).input_ids
    windows = ids[0, : WINDOWS * WINDOW_TOKENS].view(WINDOWS, WINDOW_TOKENS)
    before = perplexity(model, windows)
    print(f"perplexity on {windows.numel()} tokens of Python's reference manual: {before:.3f}")
    for part, with_head in (("the layers", False), ("the layers and the head", True)):
        change = perplexity(requantized(model, options.format, with_head), windows) / before - 1
        verdicts.judge(f"with {part} in {options.format}: {change:+.2%}", abs(change) <= 0.01)
    return bool(verdicts.misses)


if __name__ == "__main__":
    sys.exit(main())
