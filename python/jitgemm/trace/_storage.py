"""Tells the type in which a checkpoint stores each weight.

The command knows the formats. This picks the layers, by the rules of docs/shapes.md, among the model's real names.
"""

import fnmatch
import json
import re
from pathlib import Path
from typing import Any

from jitgemm.trace._command import Cells, TraceError, stored_cells

_EXEMPTIONS = ("modules_to_not_convert", "ignored_layers", "ignore", "exclude_modules")
_ROUTERS = ("gate", "router", "shared_expert_gate")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise TraceError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise TraceError(f"{path} is not JSON: {error}") from error
    if not isinstance(content, dict):
        raise TraceError(f"{path} holds no JSON object")
    return content


def find_quantization(config: dict[str, Any], folder: Path) -> dict[str, Any] | None:
    found = (config.get("text_config") or {}).get("quantization_config") or config.get("quantization_config")
    side_file = folder / "hf_quant_config.json"
    if not found and side_file.exists():
        side = read_json(side_file)
        found = {"quant_method": "modelopt"} | side.get("quantization", side)
    if found and not isinstance(found, dict):
        raise TraceError("quantization_config is no JSON object")
    return found or None


def _spellings(layer: str) -> list[str]:
    """Checkpoints have a module for each expert, and may nest a language model in another way than Transformers."""
    names = [layer]
    if match := re.fullmatch(r"(.*\.experts)\.(gate_)?(up|down)_proj", layer):
        names.append(f"{match[1]}.0.{match[3]}_proj")
    nestings = ("model.language_model.", "language_model.model.", "model.")
    own = next((nesting for nesting in nestings[:2] if layer.startswith(nesting)), None)
    return [name.replace(own, other, 1) for name in names for other in nestings] if own else names


def _matches(pattern: str, layer: str) -> bool:
    if pattern.startswith("re:"):
        try:
            return any(re.match(pattern[3:], name) for name in _spellings(layer))
        except re.error as error:
            raise TraceError(f"the quantization's pattern {pattern!r} is no regular expression: {error}") from error
    parts = pattern.removeprefix("*.").removesuffix(".*").strip(".")
    return any(fnmatch.fnmatchcase(f".{name}.", f"*.{parts}.*") for name in _spellings(layer))


def _texts(value: Any) -> list[str]:
    """The strings in lists within lists."""
    return [value] if isinstance(value, str) else [text for item in value or () for text in _texts(item)]


class Storage:
    def __init__(self, quantization: dict[str, Any], dtype: str) -> None:
        dynamic = quantization.get("dynamic") or {}
        self.exemptions = _texts([quantization.get(name) for name in _EXEMPTIONS])
        self.exemptions += [f"re:{rule[2:]}" for rule in dynamic if rule.startswith("-:")]
        picking = (*_EXEMPTIONS, "modules_in_block_to_quantize", "lm_head", "dynamic")
        formats = {name: value for name, value in quantization.items() if name not in picking}
        formats["dynamic"] = {rule: value for rule, value in dynamic.items() if not rule.startswith("-:")}
        self.has_head = bool(quantization.get("lm_head"))

        # Each is its patterns, where "Linear" stands for every layer, and the cells of dense layers and of experts.
        self.groups: list[tuple[list[str], tuple[Cells, Cells]]] = []
        if str(quantization.get("quant_method")).startswith("compressed") and quantization.get("config_groups"):
            self.has_head = True
            for group in quantization["config_groups"].values():
                alone = formats | {"config_groups": {"group": group | {"targets": ["Linear"]}}}
                self.groups.append((_texts(group.get("targets")), stored_cells(alone, dtype)))
        else:
            targets = _texts(quantization.get("modules_in_block_to_quantize")) or ["Linear"]
            self.groups.append((targets, stored_cells(formats, dtype)))

    def cells(self, layer: str, is_experts: bool, is_head: bool) -> Cells | None:
        """None for a layer that is not quantized. A pattern outranks "Linear"."""
        if layer.rpartition(".")[2] in _ROUTERS or (is_head and not self.has_head):
            return None
        if any(_matches(pattern, layer) for pattern in self.exemptions):
            return None
        named = [cells for targets, cells in self.groups if any(_matches(target, layer) for target in targets)]
        general = [cells for targets, cells in self.groups if "Linear" in targets]
        return (named[-1] if named else general[0])[is_experts] if named or general else None
