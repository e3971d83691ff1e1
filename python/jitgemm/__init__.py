"""Matrix products on NVIDIA GPUs, with kernels generated and tuned for each problem. docs/python.md is the manual.

Importing needs no GPU and no PyTorch. PackedWeight, convert_ and left_alone import PyTorch when they are first used.
"""

import importlib
from typing import TYPE_CHECKING

from jitgemm import ops
from jitgemm._functions import grouped_mm, linear, matmul, moe, scaled_mm
from jitgemm._native import NotTunedError
from jitgemm._native import version as __version__
from jitgemm._runtime import Choice, configure, counters, preparing

if TYPE_CHECKING:
    from jitgemm._convert import convert_, left_alone
    from jitgemm._weights import PackedWeight

__all__ = [
    "Choice",
    "NotTunedError",
    "PackedWeight",
    "__version__",
    "configure",
    "convert_",
    "counters",
    "grouped_mm",
    "left_alone",
    "linear",
    "matmul",
    "moe",
    "ops",
    "preparing",
    "scaled_mm",
]

_NEEDING_TORCH = {"PackedWeight": "_weights", "convert_": "_convert", "left_alone": "_convert"}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        if name not in _NEEDING_TORCH:
            raise AttributeError(f"module 'jitgemm' has no attribute {name!r}")
        return getattr(importlib.import_module(f"jitgemm.{_NEEDING_TORCH[name]}"), name)
