"""The forward passes of converted modules.

A converted module keeps its identity, its parameters and its hooks. Its class becomes one with the same name that
derives from a mixin here and from the old class, whose forward serves whatever the functions cannot.
"""

import functools
from typing import Any

import torch
from torch import Tensor, nn

from jitgemm import _recognise
from jitgemm._functions import TracedActivation, linear, moe
from jitgemm._recognise import is_watched
from jitgemm._torch import compute_dtype
from jitgemm._weights import PackedWeight

_HALVES = (torch.float16, torch.bfloat16)


def _is_on_gpu(x: Tensor) -> bool:
    return bool(x.is_cuda)


def _serves(x: object, weight: Tensor) -> bool:
    """Not for other devices, nor for tensors that are nested, sparse or of a subclass, as distributed ones are."""
    return (
        type(x) is Tensor
        and type(weight) is nn.Parameter
        and _is_on_gpu(x)
        and x.layout is torch.strided
        and not x.is_nested
        and weight.is_floating_point()
    )


def _needs_gradients(*tensors: Tensor | None) -> bool:
    return torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors)


def _is_as_traced(module: nn.Module) -> bool:
    """Whether the modules that became part of the epilogue, such as an activation, are still there and unwatched."""
    return all(module._modules.get(name) is child and not is_watched(child) for name, child in module.jitgemm_traced)


class Converted(nn.Module):
    own_type: type

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickle finds a class by its name, which these share with the old ones."""
        return _blank, type(self).__bases__, self.__getstate__()

    def extra_repr(self) -> str:
        return ", ".join(filter(None, [super().extra_repr(), "jitgemm"]))


@functools.cache
def _converted_class(mixin: type, own_type: type) -> type:
    return type(own_type.__name__, (mixin, own_type), {"own_type": own_type, "__module__": own_type.__module__})


def _blank(mixin: type, own_type: type) -> object:
    return object.__new__(_converted_class(mixin, own_type))


def own_type(module: nn.Module) -> type:
    return module.own_type if isinstance(module, Converted) else type(module)


def adopt(module: nn.Module, mixin: type, plan: object = None) -> None:
    if plan:
        module.jitgemm_plan = plan
        others = [pair for pair in module.named_children() if not isinstance(pair[1], nn.Linear | PackedWeight)]
        module.jitgemm_traced = tuple(others)
    module.__class__ = _converted_class(mixin, own_type(module))


class Linear(Converted):
    def forward(self, input: Tensor) -> Any:
        weight = self.weight
        if isinstance(weight, PackedWeight) or _serves(input, weight):
            return linear(input, weight, self.bias)
        return super().forward(input)


class Conv1D(Converted):
    def forward(self, x: Tensor) -> Any:
        weight = self.weight
        if isinstance(weight, PackedWeight):
            return linear(x, weight, self.bias)
        return linear(x, weight.mT, self.bias) if _serves(x, weight) else super().forward(x)


def _joined(first: Tensor, second: Tensor) -> Tensor | None:
    """The two as one, if the second follows the first in one storage."""
    if not (
        first.is_contiguous()
        and second.is_contiguous()
        and (first.shape, first.dtype) == (second.shape, second.dtype)
        and second.data_ptr() == first.data_ptr() + first.nbytes
        and second.storage_offset() == first.storage_offset() + first.numel()
    ):
        return None
    return first.as_strided((2 * first.shape[0], *first.shape[1:]), first.stride())


class GatedMlp(Converted):
    """convert_ lays the gate's and the up projection's weights side by side. They can part again, as in `.to()`."""

    jitgemm_plan: _recognise.GatedMlp

    def _fused_operands(self, x: Tensor) -> tuple[Tensor, Tensor | None] | None:
        layers = [self._modules[name] for name in self.jitgemm_plan.projections]
        for layer in layers:
            if not isinstance(layer, Linear) or is_watched(layer):
                return None
            if not _serves(x, layer.weight) or _needs_gradients(x, layer.weight, layer.bias):
                return None
        if compute_dtype(x) not in _HALVES or not _is_as_traced(self):  # the library gates only 16 bits
            return None
        if len(layers) == 1:
            return layers[0].weight, layers[0].bias
        gate, up = layers
        weight = _joined(gate.weight, up.weight)
        if gate.bias is None or up.bias is None:
            return (weight, None) if weight is not None and gate.bias is up.bias else None
        bias = _joined(gate.bias, up.bias)
        return None if weight is None or bias is None else (weight, bias)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """With gradients the old forward is faster, since it keeps the projections. A compiler cannot see addresses."""
        operands = self._fused_operands(args[0]) if len(args) == 1 and not torch.compiler.is_compiling() else None
        if operands is None:
            return super().forward(*args, **kwargs)
        plan = self.jitgemm_plan
        gated = linear(args[0], *operands, activation=TracedActivation(plan.activation), gated=True)
        return self._modules[plan.down](gated)


class PackedGatedMlp(Converted):
    """Its gate and up projection have become the one weight gate_up, with gate_up_bias."""

    jitgemm_plan: _recognise.GatedMlp

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        (x,), plan = (*args, *kwargs.values()), self.jitgemm_plan
        gated = linear(x, self.gate_up, self.gate_up_bias, activation=TracedActivation(plan.activation), gated=True)
        return self._modules[plan.down](gated)


class Experts(Converted):
    jitgemm_plan: _recognise.Experts

    def forward(self, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor) -> Any:
        plan, x = self.jitgemm_plan, hidden_states
        up, down = getattr(self, plan.up), self.down_proj
        biases = (getattr(self, f"{plan.up}_bias"), self.down_proj_bias) if plan.has_bias else (None, None)
        if not isinstance(down, PackedWeight):
            is_served = _serves(x, up) and _serves(x, down) and x.dtype is down.dtype and x.dtype in _HALVES
            if not is_served or not _is_as_traced(self) or _needs_gradients(x, top_k_weights, up, down, *biases):
                return super().forward(x, top_k_index, top_k_weights)
            up, down = (up.mT, down.mT) if plan.is_transposed else (up, down)
        activation = TracedActivation(plan.activation)
        routed = (x, up, down, top_k_index, top_k_weights)
        return moe(*routed, activation=activation, gate_up_bias=biases[0], down_bias=biases[1]).to(x.dtype)
