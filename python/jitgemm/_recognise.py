"""Tells whether a module computes exactly what one of the functions does.

Names prove nothing, so an MLP's own `forward` is run on symbolic values, and what it does to them becomes the
epilogue. Whatever those values cannot do makes the module unrecognised.
"""

import copy
import inspect
import itertools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn

from jitgemm._programs import parse
from jitgemm._tracing import Trace, Value, finish
from jitgemm._types import HALVES, WIDE_FLOATS, name_of

_MAX_ACTIVATION_STEPS = 16  # with their literals, inputs and biases, so many fit the library's limits


class Unrecognised(Exception):
    """Its message says why."""


def is_watched(module: nn.Module) -> bool:
    """Whether calling it does more than its class's forward."""
    hooks = module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or module._backward_pre_hooks
    return bool(hooks) or "forward" in module.__dict__


def _require_own_forward(module: nn.Module) -> None:
    if "forward" in vars(module):
        raise Unrecognised("its forward has been replaced")


def _require_plain(parameter: object, name: str) -> None:
    if type(parameter) is not nn.Parameter or parameter.layout is not torch.strided:
        raise Unrecognised(f"its {name} is no plain parameter")
    if name_of(parameter.dtype) not in WIDE_FLOATS:
        raise Unrecognised(f"its {name} is {name_of(parameter.dtype)}")


def require_16_bits(weight: torch.Tensor, purpose: str) -> None:
    if name_of(weight.dtype) not in HALVES:
        raise Unrecognised(f"it is {name_of(weight.dtype)}, and {purpose} need float16 or bfloat16")


def require_quantizable(weight: torch.Tensor) -> None:
    require_16_bits(weight, "packed weights")
    if weight.is_meta or weight.numel() == 0:
        raise Unrecognised("it has no weights to quantize")


def _transformers(module: str, name: str) -> Any:
    """A model that uses a part of Transformers has imported it."""
    return getattr(sys.modules.get(f"transformers.{module}"), name, None)


# ---- Linear layers ----


def is_linear_kind(module: nn.Module) -> bool:
    return isinstance(module, (nn.Linear, _transformers("pytorch_utils", "Conv1D") or nn.Linear))


def linear(module: nn.Module, own_type: type) -> bool:
    """Returns whether the weight is stored as [k, n]. `own_type` is the module's class before any convert_."""
    if own_type not in (nn.Linear, _transformers("pytorch_utils", "Conv1D")):
        raise Unrecognised(f"it is a {own_type.__name__}, a subclass that may compute something else")
    _require_own_forward(module)
    _require_plain(module.weight, "weight")
    if module.bias is not None:
        _require_plain(module.bias, "bias")
    return own_type is not nn.Linear


# ---- Gates ----


class _GateAndUp:
    """The result of a projection that holds both. It can only be taken apart, along its last axis."""

    def __init__(self, trace: Trace, width: int) -> None:
        self.width = width
        self.halves = (Value(trace, "x"), Value(trace, "up"))
        self.layouts: set[str] = set()

    def _as(self, layout: str) -> tuple[Value, Value]:
        self.layouts.add(layout)
        if len(self.layouts) > 1:
            raise Unrecognised("it splits its projection in two ways")
        return self.halves

    def chunk(self, chunks: int, dim: int = 0) -> tuple[Value, Value]:
        if (chunks, dim) != (2, -1):
            raise Unrecognised("it does not split its projection into two halves")
        return self._as("halves")

    def __getitem__(self, index: tuple[object, slice]) -> Value:
        whole = range(2 * self.width)
        parts = {"halves": (whole[: self.width], whole[self.width :]), "interleaved": (whole[::2], whole[1::2])}
        for layout, ranges in parts.items():
            if len(index) == 2 and index[0] is ... and whole[index[1]] in ranges:
                return self._as(layout)[ranges.index(whole[index[1]])]
        raise Unrecognised("it does not split its projection into two halves")

    @classmethod
    def __torch_function__(cls, function: Callable[..., object], types: object, args: Any, kwargs: Any = None) -> Any:
        if function is not torch.chunk:
            raise Unrecognised(f"it applies {function.__name__} to its whole projection")
        return cls.chunk(*args, **(kwargs or {}))


def _stand_in(module: nn.Module, is_training: bool, replaced: dict[str, object]) -> Any:
    """A copy that shares the module's tensors, so that tracing leaves no mark on the module."""
    if any(is_watched(child) for child in module.modules() if child is not module):
        raise Unrecognised("a module in it has hooks, or a replaced forward")
    double = copy.copy(module)
    vars(double).update({name: copy.copy(value) for name, value in vars(module).items() if type(value) in (list, dict)})
    double.training = is_training
    double._modules = {
        name: replaced[name] if name in replaced else None if child is None else _stand_in(child, is_training, {})
        for name, child in module._modules.items()
    }
    return double


def _state(module: nn.Module) -> list[tuple[str, object]]:
    """Changes if the module or one in it assigns an attribute, or adds to a list or a dict."""
    own = [(name, (id(value), isinstance(value, list | dict) and len(value))) for name, value in vars(module).items()]
    children = [child for child in module._modules.values() if issubclass(type(child), nn.Module)]
    return [*own, *[item for child in children for item in _state(child)]]


def _traced(module: nn.Module, replaced: dict[str, object], run: Callable[[Any, Trace], Any], is_gated: bool) -> str:
    """The program of the value that `run` gets from a stand-in for the module, which must be the same in every mode."""
    texts = set()
    for is_training, records_gradients in itertools.product((False, True), repeat=2):
        double, trace = _stand_in(module, is_training, replaced), Trace()
        before = _state(double)
        try:
            with torch.set_grad_enabled(records_gradients):
                texts.add(finish(trace, (run(double, trace),), "it").text)
        except Unrecognised:
            raise
        except Exception as error:  # the model's own code, on values that it was not written for
            raise Unrecognised(f"its computation is no epilogue: {error}") from error
        if _state(double) != before:
            raise Unrecognised("it keeps something of each call")
    if len(texts) > 1:
        raise Unrecognised("it computes something else in training, or with gradients")
    text = texts.pop()
    if not parse(text).names >= ({"x", "up"} if is_gated else {"x"}):
        raise Unrecognised("it does not use both of its projections")
    if len(parse(text).assignments) > _MAX_ACTIVATION_STEPS:
        raise Unrecognised("its activation is too long for an epilogue")
    return text


# ---- Gated MLPs ----


class GatedMlp(NamedTuple):
    projections: tuple[str, ...]  # the gate's and the up projection's, or one that holds both
    down: str
    activation: str


class _Opaque:
    """Stands for a tensor that may only be passed on, or for a layer that may only be called."""

    def __init__(self, apply: Callable[[object], object] | None = None) -> None:
        self._apply_layer = apply

    def __call__(self, value: object) -> object:
        assert self._apply_layer
        return self._apply_layer(value)

    def __getattribute__(self, name: str) -> Any:
        """isinstance comes here too, for __class__, and would get another answer than from the real thing."""
        if name != "_apply_layer":
            raise Unrecognised("it does more with its input, its layers or its result than a gated MLP")
        return object.__getattribute__(self, name)


def is_gated_mlp_kind(module: nn.Module) -> bool:
    """Whether its linear layers have the sizes of one."""
    return _mlp_roles(module) is not None


def _mlp_roles(module: nn.Module) -> tuple[list[str], str] | None:
    layers = {name: child for name, child in module.named_children() if isinstance(child, nn.Linear)}
    if len(layers) not in (2, 3) or isinstance(module, nn.Sequential | nn.ModuleList | nn.ModuleDict):
        return None
    for down in reversed(layers):
        others = [name for name in layers if name != down]
        sizes = {(layers[name].in_features, layers[name].out_features * len(others)) for name in others}
        if sizes == {(layers[down].out_features, 2 * layers[down].in_features)}:
            return others, down
    return None


def gated_mlp(module: nn.Module) -> GatedMlp:
    roles = _mlp_roles(module)
    assert roles
    _require_own_forward(module)
    if len(inspect.signature(module.forward).parameters) != 1:
        raise Unrecognised("its forward takes more than one argument")
    names = [*roles[0], roles[1]]
    layers = [module.get_submodule(name) for name in names]
    given, returned = _Opaque(), _Opaque()
    projections: list[str] = []
    downs: list[tuple[str, object]] = []
    traces: list[Trace] = []
    fused: list[_GateAndUp] = []

    def layer(name: str, width: int) -> _Opaque:
        """The first projections that are called become the gate and the up projection, whatever their names."""

        def apply(value: object) -> object:
            if value is not given:
                downs.append((name, Value(value.trace, value.name) if type(value) is Value else None))
                return returned
            projections.append(name)
            if len(names) == 2:
                fused.append(_GateAndUp(traces[-1], width // 2))
                return fused[-1]
            return Value(traces[-1], "x" if len(projections) == 1 else "up")

        return _Opaque(apply)

    def run(double: nn.Module, trace: Trace) -> object:
        traces.append(trace)
        projections.clear()
        downs.clear()
        is_last = double.forward(given) is returned
        if not is_last or len(downs) != 1 or sorted([*projections, downs[0][0]]) != sorted(names):
            raise Unrecognised("it does not call each of its linear layers once, with one of them last")
        if downs[0][1] is None:
            raise Unrecognised("its last layer does not get a function of its projections")
        if any(projection.layouts != {"halves"} for projection in fused):
            raise Unrecognised("its gate and up projection are interleaved")
        return downs[0][1]

    replaced: dict[str, object] = {name: layer(name, own.out_features) for name, own in zip(names, layers, strict=True)}
    activation = _traced(module, replaced, run, True)
    return GatedMlp(tuple(projections), downs[0][0], activation)


# ---- Experts ----


class Experts(NamedTuple):
    up: str  # the parameter of the first product
    has_bias: bool
    is_transposed: bool  # the weights are [experts, k, n]
    is_interleaved: bool  # the gate's and the up projection's channels alternate
    activation: str


def is_experts_kind(module: nn.Module) -> bool:
    return getattr(module._parameters.get("down_proj"), "ndim", 0) == 3


def experts(module: nn.Module) -> Experts:
    """Transformers declares what experts compute, by a decorator that lets any implementation replace their forward."""
    decorator = _transformers("integrations.moe", "use_experts_implementation")
    forward = type(module).forward
    if decorator is None or forward.__globals__ is not decorator.__globals__ or not hasattr(forward, "__wrapped__"):
        raise Unrecognised("its forward is not one that Transformers' use_experts_implementation declares")
    _require_own_forward(module)
    options = inspect.signature(decorator).parameters
    interface = inspect.getclosurevars(forward).nonlocals.get("experts_interface")
    if interface is not options["experts_interface"].default:
        raise Unrecognised("it has implementations of its own")
    for name, option in options.items():
        is_known = name in ("is_concatenated", "is_transposed", "has_bias", "has_gate")
        if not is_known and getattr(module, name, option.default) != option.default:
            raise Unrecognised(f"it sets {name}")

    has_gate, has_bias = getattr(module, "has_gate", True), bool(module.has_bias)
    up = "gate_up_proj" if has_gate else "up_proj"
    names = [up, "down_proj", *([f"{up}_bias", "down_proj_bias"] if has_bias else [])]
    for name in names:
        _require_plain(module._parameters.get(name), name)
    for name in dict(module.named_parameters()).keys() - names:
        raise Unrecognised(f"it also has the parameter {name}")
    first, second = (
        weight.mT if module.is_transposed else weight for weight in (getattr(module, up), module.down_proj)
    )
    count, hidden, width = second.shape
    if first.shape != (count, width * (1 + has_gate), hidden):
        raise Unrecognised("its results have another size than its inputs")

    fused: list[_GateAndUp] = []

    def run(double: Any, trace: Trace) -> object:
        if not has_gate:
            return double.act_fn(Value(trace, "x"))
        fused.append(_GateAndUp(trace, width))
        return double._apply_gate(fused[-1])

    activation = _traced(module, {}, run, has_gate)
    is_interleaved = has_gate and fused[0].layouts == {"interleaved"}
    return Experts(up, has_bias, bool(module.is_transposed), is_interleaved, activation)
