"""When a call on tensors goes through its operator.

It does whenever any part of PyTorch but eager autograd has a say in it. Otherwise it skips the dispatcher, whose round
trip through Python would cost more than the launch.
"""

from enum import Enum

import torch
from torch import Tensor
from torch.autograd import forward_ad
from torch.compiler import is_compiling

from jitgemm._engine import Arrays, Function

_PLAIN_TYPES = (Tensor, torch.nn.Parameter)
_C = torch._C


class Route(Enum):
    DIRECT = 1
    RECORDED = 2  # direct too, but autograd must learn of it
    OPERATOR = 3


DIRECT, RECORDED, OPERATOR = Route  # a global is read faster than a member


def route(tensors: Arrays) -> Route:
    """An array that is no tensor also gives OPERATOR."""
    if (
        is_compiling()
        or _C._len_torch_dispatch_stack()
        or _C._is_torch_function_mode_enabled()
        or _C._are_functorch_transforms_active()
        or _C._is_tracing()
        or forward_ad._current_level >= 0
    ):
        return OPERATOR
    records, found = _C.is_grad_enabled(), DIRECT
    for tensor in tensors:
        if tensor is not None:
            if type(tensor) not in _PLAIN_TYPES or tensor.is_neg():
                return OPERATOR
            if records and tensor.requires_grad:
                found = RECORDED
    return OPERATOR if tensors[0].is_meta else found


def call_operator(function: Function, tensors: Arrays, options: tuple[object, ...]) -> Arrays:
    if forward_ad._current_level >= 0:
        raise NotImplementedError(f"jitgemm.{function.name} has no forward-mode derivative")
    operator = getattr(torch.ops.jitgemm, function.name).default
    if function.name == "matmul":
        return tuple(operator(tensors[0], tensors[1], list(tensors[2:]), *options))
    return (operator(*tensors, *options),)
