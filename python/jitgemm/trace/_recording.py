"""Runs a model on the meta device, and notes each product that has one of its weights as an operand."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import TorchDispatchMode

from jitgemm._types import name_of

aten = torch.ops.aten


class Gemm(NamedTuple):
    weight: str  # the parameter's name
    source: object  # equal for products of the same activations
    m: int
    n: int
    k: int
    batch: int
    layout: str
    dtype: str
    has_bias: bool
    is_grouped: bool


def _storage(tensor: Tensor) -> int:
    return int(tensor.untyped_storage()._cdata)


def _order(matrix: Tensor) -> str:
    return "r" if matrix.stride(-1) == 1 and matrix.stride(-2) >= matrix.shape[-1] else "c"


class _Recorder(TorchDispatchMode):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.weights = {_storage(parameter): name for name, parameter in model.named_parameters(remove_duplicate=False)}
        self.gemms: list[Gemm] = []
        self.kept: list[Tensor] = []  # so that no storage that is known by its address gives way to another
        self.known_results: dict[object, tuple[Sequence[int], Sequence[int], torch.dtype]] = {}

    def note(self, a: Tensor, b: Tensor, bias: Tensor | None = None, is_grouped: bool = False) -> None:
        if _storage(a) in self.weights and _storage(b) not in self.weights:
            a, b, bias = b.mT, a.mT, None
        if _storage(b) not in self.weights or 0 in (*a.shape, *b.shape):
            return
        m, batch = a.shape[-2], b.shape[0] if b.ndim == 3 else 1
        if not is_grouped and b.ndim == 3 and b.stride(0) == 0:
            m, batch = m * batch, 1
        self.kept.append(a)
        source = (_storage(a), a.storage_offset(), a.shape)
        layout = ("r" if a.shape[-2] == 1 else _order(a)) + ("c" if b.shape[-1] == 1 else _order(b)) + "r"
        sizes = (m, b.shape[-1], a.shape[-1], batch)
        has_bias = bias is not None and bias.ndim == 1
        self.gemms.append(
            Gemm(self.weights[_storage(b)], source, *sizes, layout, name_of(a.dtype), has_bias, is_grouped)
        )

    def remembered(self, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        """PyTorch works out most meta results in Python, and a model's layers repeat them."""
        schema = function._schema
        if schema.is_mutable or len(schema.returns) != 1 or schema.returns[0].alias_info:
            return function(*args, **kwargs)
        leaves = torch.utils._pytree.tree_leaves((args, kwargs))
        facts = [(a.shape, a.stride(), a.dtype, a.device) if isinstance(a, Tensor) else (type(a), a) for a in leaves]
        key = (function, len(args), *kwargs, *facts)
        if key in self.known_results:
            shape, strides, dtype = self.known_results[key]
            return torch.empty_strided(shape, strides, dtype=dtype, device="meta")
        result = function(*args, **kwargs)
        is_new = isinstance(result, Tensor) and all(
            _storage(a) != _storage(result) for a in leaves if isinstance(a, Tensor)
        )
        if is_new and result.is_meta:
            self.known_results[key] = (result.shape, result.stride(), result.dtype)
        return result

    def __torch_dispatch__(
        self, function: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if function in (aten.mm.default, aten.bmm.default):
            self.note(*args)
        elif function in (aten.addmm.default, aten.baddbmm.default):
            self.note(args[1], args[2], args[0])
        elif function is aten._grouped_mm.default and (args[0].ndim, args[1].ndim) == (2, 3):
            self.note(args[0], args[1], is_grouped=True)
            return args[0].new_empty((args[0].shape[0], args[1].shape[2]))  # PyTorch's own rule takes only bfloat16
        elif function is aten._local_scalar_dense.default and args[0].is_meta:
            return 0  # models read values to check their masks and positions, which decides no weight's shape
        result = self.remembered(function, args, kwargs or {})
        if function in (aten._to_copy.default, aten.clone.default) and _storage(args[0]) in self.weights:
            self.kept.append(result)
            self.weights[_storage(result)] = self.weights[_storage(args[0])]
        return result


def record(model: Any, token_counts: Sequence[int]) -> list[Gemm]:
    """Each token is a sequence of its own, which no limit on positions refuses."""
    recorder = _Recorder(model)
    for tokens in token_counts:
        ids = torch.zeros((tokens, 1), dtype=torch.long, device="meta")
        inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if model.config.is_encoder_decoder else {})
        with torch.no_grad(), recorder:
            model(**inputs, use_cache=False)
    return recorder.gemms
