"""What the tests share. They run on a GPU where PyTorch has one, and else on the simulator if that is asked for."""

import os

import pytest
import torch

HAS_GPU = torch.cuda.is_available()
IS_SIMULATED = not HAS_GPU and os.environ.get("JITGEMM_TEST_SIMULATED") == "1"
DEVICE = "cuda" if HAS_GPU else "cpu"
OPTIONS = {"db": ":memory:"} | ({} if HAS_GPU else {"tune": "never"})

needs_device = pytest.mark.skipif(not (HAS_GPU or IS_SIMULATED), reason="there is neither a GPU nor the simulator")
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="there is no GPU")
needs_simulator = pytest.mark.skipif(not IS_SIMULATED, reason="only the simulator shows this")


def normal(*shape, dtype=torch.bfloat16, scale=1.0):
    return (torch.randn(shape) * scale).to(DEVICE, dtype)


def integers(*shape, dtype=torch.bfloat16):
    """Small sums of their products are exact in any order."""
    return torch.randint(-2, 3, shape).to(DEVICE, dtype)


def assert_close(actual, expected, roundings=1):
    """Within so many roundings to the actual type. An element that cancels is measured against the typical one."""
    assert actual.shape == expected.shape
    unit = max(torch.finfo(actual.dtype).eps, 1e-12 if actual.dtype is torch.float64 else 1e-5) * roundings
    expected = expected.detach().double()
    typical = float(expected.square().mean().sqrt()) if expected.numel() else 0.0
    torch.testing.assert_close(actual.detach().double(), expected, rtol=unit, atol=unit * typical)


def experts_by_token(x, gate_up, down, ids, weights, activation, gate_up_bias=None, down_bias=None):
    """In f64. `activation` gets a token's whole first product."""
    y = torch.zeros_like(x, dtype=torch.float64)
    for token, row in enumerate(ids.tolist()):
        for slot, expert in enumerate(row):
            if 0 <= expert < len(down):
                first = gate_up[expert].double() @ x[token].double()
                hidden = activation(first if gate_up_bias is None else first + gate_up_bias[expert])
                second = down[expert].double() @ hidden
                y[token] += weights[token, slot] * (second if down_bias is None else second + down_bias[expert])
    return y


def swiglu(both):
    gate, up = both.chunk(2, dim=-1)
    return torch.nn.functional.silu(gate) * up
