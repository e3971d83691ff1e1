#!/usr/bin/env python3
"""Usage: save_weights.py VERSION. Keeps the installed package's saved PackedWeights in the folder VERSION here.

Each format's state dict is there under its name, beside the values that it stands for.
"""

import sys
from pathlib import Path

import safetensors.torch
import torch

from jitgemm import PackedWeight

torch.manual_seed(0)
tensors = {}
for name in ("int4", "int8", "fp8", "mxfp4", "nvfp4"):
    weight = PackedWeight.quantize(torch.randn(2, 160), name)
    tensors |= weight.state_dict(prefix=f"{name}.") | {f"{name}.values": weight.float().dequantize().contiguous()}
safetensors.torch.save_file(tensors, Path(__file__).parent / sys.argv[1] / "weights.safetensors")
