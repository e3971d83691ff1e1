"""The parts of bench/python that need no GPU's clock, at small sizes."""

import copy
import importlib
from pathlib import Path

import pytest
import torch
from support import DEVICE, needs_device
from test_convert import EXPERTS, SIZES, distance

import jitgemm

pytestmark = needs_device


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "bench" / "python")
    return importlib.import_module


def test_the_sweep(script):
    verdicts = script("targets").Verdicts()
    script("accuracy").sweep(verdicts, range(2), DEVICE, 48, 1)
    assert verdicts.misses == 0


@pytest.mark.parametrize(("kind", "sizes"), [("llama", SIZES), ("qwen3_moe", SIZES | EXPERTS)])
@torch.no_grad()
def test_the_timed_steps_are_the_models_own(script, kind, sizes):
    converted = script("converted")
    stock = converted.build(kind, sizes, DEVICE)
    ours = jitgemm.convert_(copy.deepcopy(stock))
    decode, prefill = converted.Row(8, 1, 1), converted.Row(1, 8, 1)
    assert distance(converted.step_of(ours, decode)(), converted.step_of(stock, decode)()) < 0.05
    logits = converted.step_of(stock, prefill)()
    torch.manual_seed(0)
    assert distance(logits, stock(torch.randint(64, (1, 8), device=DEVICE)).logits[:, -1]) < 0.02
