"""From a model's folder to the rows of its shape list."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
import transformers

from jitgemm import _recognise
from jitgemm._types import name_of
from jitgemm.trace._command import Cells, TraceError, token_counts
from jitgemm.trace._recording import Gemm, record
from jitgemm.trace._storage import Storage, find_quantization, read_json


def _build(path: Path, settings: dict[str, Any], dtype: str | None, is_quantized: bool, trusts_code: bool) -> Any:
    """The model on the meta device, unquantized. Implementations that the config names could be code from a hub."""
    kind = settings.get("model_type")
    if kind is None:
        raise TraceError(f"{path} has no model_type, as a model's config.json does")
    if kind not in transformers.CONFIG_MAPPING and not trusts_code:
        advice = "give --trust-remote-code to run the code in its folder" if "auto_map" in settings else "update it"
        raise TraceError(f"Transformers {transformers.__version__} does not know the model type {kind!r}: {advice}")
    config = transformers.AutoConfig.from_pretrained(
        path.parent if trusts_code else path, trust_remote_code=trusts_code
    )
    text_config = config.get_text_config()
    for part in (config, text_config):
        vars(part).pop("quantization_config", None)
    stored = name_of(text_config.dtype or config.dtype or "bfloat16")
    dtype = dtype or ("bfloat16" if is_quantized and stored != "float16" else stored)
    options = {"dtype": getattr(torch, dtype), "attn_implementation": "eager", "experts_implementation": "eager"}

    named: Any = getattr(transformers, str((config.architectures or [""])[0]), None)
    with torch.device("meta"):
        if not trusts_code and transformers.PreTrainedModel in getattr(named, "__mro__", ()):
            model = named._from_config(config, **options)
        else:
            is_causal = type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            is_causal |= "AutoModelForCausalLM" in settings.get("auto_map", ())
            auto = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModel
            model = auto.from_config(config, trust_remote_code=trusts_code, **options)
    for module in filter(_recognise.is_experts_kind, model.modules()):
        if hasattr(module, "config"):
            module.config._experts_implementation = "grouped_mm"
    return model.eval()


def _fused(gemms: list[tuple[Gemm, Cells]]) -> Iterator[tuple[Gemm, Cells]]:
    """Servers make one product of a module's layers that have the same input and type, such as q, k and v."""

    def likeness(pair: tuple[Gemm, Cells]) -> object:
        gemm, cells = pair
        return gemm._replace(weight=gemm.weight.rsplit(".", 2)[0], n=0), cells

    for _, run in itertools.groupby(gemms, likeness):
        first, *rest = run
        if rest and first[0].batch == 1:
            yield first[0]._replace(n=first[0].n + sum(gemm.n for gemm, _ in rest)), first[1]


def _row(gemm: Gemm, cells: Cells) -> Cells:
    is_packed = "x" in cells["type"]
    return {
        **{name: str(getattr(gemm, name)) for name in ("m", "n", "k", "batch")},
        "layout": "rcr" if is_packed else gemm.layout,
        "bias": "column" if gemm.has_bias else "none",
        "grouped": str(int(gemm.is_grouped)),
        **cells,
    }


def rows(model_path: Path, tokens: str, dtype: str | None, trusts_code: bool) -> list[Cells]:
    """With a `dtype`, the config's type and quantization are ignored."""
    counts = token_counts(tokens)
    path = model_path / "config.json" if model_path.is_dir() else model_path
    settings = read_json(path)
    quantization = None if dtype else find_quantization(settings, path.parent)
    model = _build(path, settings, dtype, quantization is not None, trusts_code)
    storage = Storage(quantization, name_of(model.dtype)) if quantization else None
    head = model.get_output_embeddings()

    @functools.cache
    def stored(weight: str) -> Cells | None:
        owner_name, _, own_name = weight.rpartition(".")
        owner, is_experts = model.get_submodule(owner_name), model.get_parameter(weight).ndim == 3
        if not storage or not (is_experts or _recognise.is_linear_kind(owner)):
            return None
        return storage.cells(owner_name if own_name == "weight" else weight, is_experts, owner is head)

    gemms = record(model, counts)
    if not gemms:
        raise TraceError("the model multiplied none of its weights")
    typed = [(gemm, stored(gemm.weight) or {"type": gemm.dtype}) for gemm in gemms]
    typed += list(_fused(typed))
    if quantization and quantization.get("quant_method") == "mxfp4":  # which Transformers dequantizes as it loads them
        typed += [(gemm, {"type": gemm.dtype}) for gemm in gemms]
    return [_row(*pair) for pair in typed]
