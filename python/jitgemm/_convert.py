"""convert_: makes a model's layers use the functions."""

import collections
import contextlib
import functools
import warnings
from collections.abc import Callable
from typing import TypeVar

import torch
from torch import Tensor, nn

from jitgemm import _modules, _quantize, _recognise
from jitgemm._recognise import Unrecognised
from jitgemm._weights import Format, PackedWeight

_Model = TypeVar("_Model", bound=nn.Module)
_Change = Callable[[], None]


def _set_packed(module: nn.Module, name: str, weight: Tensor, format: Format) -> None:
    packed = PackedWeight.quantize(weight, format)
    module._parameters.pop(name, None)
    setattr(module, name, packed)


def _plan_linear(module: nn.Module, format: Format | None) -> _Change:
    is_transposed = _recognise.linear(module, _modules.own_type(module))
    if format:
        _recognise.require_quantizable(module.weight)
        if module._forward_pre_hooks:
            raise Unrecognised("it has a hook that may set its weight")

    def change() -> None:
        if format:
            _set_packed(module, "weight", module.weight.mT if is_transposed else module.weight, format)
        _modules.adopt(module, _modules.Conv1D if is_transposed else _modules.Linear)

    return change


def _plan_gated_mlp(module: nn.Module, format: Format | None, shared: set[int]) -> _Change:
    plan = _recognise.gated_mlp(module)
    layers = [module.get_submodule(name) for name in plan.projections]
    for name, layer in zip(plan.projections, layers, strict=True):
        try:
            _plan_linear(layer, format)
        except Unrecognised as reason:
            raise Unrecognised(f"of {name}: {reason}") from reason
    if len({(layer.weight.dtype, layer.weight.device, layer.weight.shape, layer.bias is None) for layer in layers}) > 1:
        raise Unrecognised("its gate and up projection differ in type, device, size or bias")
    if any(id(parameter) in shared for layer in layers for parameter in layer.parameters()):
        raise Unrecognised("it shares its gate or up projection with another module")
    weights, biases = [layer.weight for layer in layers], [layer.bias for layer in layers if layer.bias is not None]

    def change() -> None:
        if format:
            _set_packed(module, "gate_up", torch.cat(weights), format)
            bias = nn.Parameter(torch.cat(biases), biases[0].requires_grad) if biases else None
            module.register_parameter("gate_up_bias", bias)
            for name in plan.projections:
                delattr(module, name)
        else:
            for parameters in (weights, biases):
                if len(parameters) == 2:
                    parameters[0].data, parameters[1].data = torch.cat(parameters).chunk(2)
        _modules.adopt(module, _modules.PackedGatedMlp if format else _modules.GatedMlp, plan)

    return change


def _in_halves(interleaved: Tensor) -> Tensor:
    """Along the axis of channels, which is the second."""
    return torch.cat([interleaved[:, 0::2], interleaved[:, 1::2]], dim=1)


def _plan_experts(module: nn.Module, format: Format | None) -> _Change:
    plan = _recognise.experts(module)
    _recognise.require_16_bits(module.down_proj, "experts")
    if format:
        _recognise.require_quantizable(module.down_proj)
    elif plan.is_interleaved:
        raise Unrecognised("its gate and up projection are interleaved, and only quantizing may reorder them")

    def change() -> None:
        if format:
            up, down = (w.mT if plan.is_transposed else w for w in (getattr(module, plan.up), module.down_proj))
            _set_packed(module, plan.up, _in_halves(up) if plan.is_interleaved else up, format)
            _set_packed(module, "down_proj", down, format)
            if plan.is_interleaved and plan.has_bias:
                bias = getattr(module, f"{plan.up}_bias")
                setattr(module, f"{plan.up}_bias", nn.Parameter(_in_halves(bias), bias.requires_grad))
        _modules.adopt(module, _modules.Experts, plan)

    return change


def _has_other_matrices(module: nn.Module) -> bool:
    is_table = isinstance(module, nn.Embedding | nn.EmbeddingBag | nn.modules.conv._ConvNd)
    return not is_table and any(parameter.ndim >= 2 for parameter in module.parameters(recurse=False))


def _plan(module: nn.Module, format: Format | None, shared: set[int]) -> _Change | None:
    """None where there is nothing to do. Nothing changes until the result is called."""
    is_packed = any(isinstance(child, PackedWeight) for child in module.children())
    if isinstance(module, _modules.Converted) and is_packed:
        return None
    if _recognise.is_linear_kind(module):
        return _plan_linear(module, format)
    for is_kind, plan in (
        (_recognise.is_experts_kind, _plan_experts),
        (_recognise.is_gated_mlp_kind, functools.partial(_plan_gated_mlp, shared=shared)),
    ):
        if is_kind(module):
            converted_type = module.__class__
            module.__class__ = _modules.own_type(module)  # what is recognised is the module's own forward
            try:
                return plan(module, format)
            finally:
                module.__class__ = converted_type
    if _has_other_matrices(module):
        raise Unrecognised(f"it is a {type(module).__name__}, which uses its weights itself")
    return None


def _shared_parameters(model: nn.Module, weights: object) -> set[int]:
    """The ids of those that belong to several modules, or to a module with several parents. Checks the arguments."""
    if not isinstance(model, nn.Module):
        raise TypeError(f"model is a {type(model).__name__}, not a torch.nn.Module")
    if weights is not None:
        _quantize.require_format(weights, "weights")
    children = [child for module in model.modules() for child in module._modules.values() if child is not None]
    counts = collections.Counter(id(parameter) for child in children for parameter in child.parameters(recurse=False))
    return {key for key, count in counts.items() if count > 1}


def convert_(model: _Model, weights: Format | None = None) -> _Model:
    """Makes the model's linear layers, gated MLPs and experts use jitgemm, in place, and returns it.

    A module that is not recognised exactly is left alone; `left_alone` tells which and why. Convert after moving the
    model to its device and type. Without `weights`, the parameters and the state dict stay as they are.

    `weights` is a format of `PackedWeight.quantize`. Every converted layer is then quantized to it, the head included.
    """
    shared = _shared_parameters(model, weights)
    seen: set[int] = set()

    def visit(module: nn.Module) -> None:
        """Parents come first, since an MLP takes its projections' weights."""
        if id(module) not in seen:
            seen.add(id(module))
            with contextlib.suppress(Unrecognised):
                change = _plan(module, weights, shared)
                if change:
                    change()
                del change  # it refers to the weights that were replaced
            for child in module.children():
                visit(child)

    with torch.no_grad():
        visit(model)
    if weights and not any(isinstance(module, PackedWeight) for module in model.modules()):
        reasons = [f"{name or 'the model'}: {reason}" for name, reason in left_alone(model, weights).items()]
        warnings.warn("; ".join(["convert_ quantized nothing", *reasons[:1]]), stacklevel=2)
    return model


def left_alone(model: nn.Module, weights: Format | None = None) -> dict[str, str]:
    """The modules with matrices that `convert_(model, weights)` leaves or has left alone, and for each the reason.

    The linear layers of an MLP that is listed are still converted, unless they are listed too.
    """
    shared = _shared_parameters(model, weights)
    reasons = {}
    for name, module in model.named_modules():
        try:
            _plan(module, weights, shared)
        except Unrecognised as reason:
            reasons[name] = str(reason)
    return reasons
