"""convert_, on small models of Transformers and on modules that only look like theirs."""

import copy
import csv
import pickle
import sqlite3
from pathlib import Path

import pytest
import safetensors.torch
import torch
import transformers
from support import DEVICE, HAS_GPU, needs_device, normal
from torch import nn
from torch.nn import functional

import jitgemm
from jitgemm import PackedWeight

pytestmark = needs_device

SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "vocab_size": 64,
    "initializer_range": 0.2,
    "pad_token_id": 0,
}
EXPERTS = {"num_local_experts": 4, "num_experts": 4, "num_experts_per_tok": 4, "moe_intermediate_size": 64}
MODELS = {
    "llama": SIZES | {"tie_word_embeddings": True},
    "gemma2": SIZES,
    "phi3": SIZES,
    "gpt2": {"n_embd": 32, "n_layer": 1, "n_head": 2, "vocab_size": 64, "initializer_range": 0.2},
    "qwen3_moe": SIZES | EXPERTS,
    "gpt_oss": SIZES | EXPERTS,
}


def build(kind, **sizes):
    config = transformers.AutoConfig.for_model(kind, **MODELS[kind] | sizes)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16, experts_implementation="eager")
    for name, parameter in model.named_parameters():
        if name.endswith("bias"):
            nn.init.normal_(parameter, std=0.2)
    return model.to(DEVICE).eval()


IDS = torch.arange(8, device=DEVICE).view(2, 4) * 7 + 1


def logits(model):
    with torch.no_grad():
        return model(IDS, use_cache=False).logits


def distance(actual, expected):
    return float((actual.double() - expected.double()).norm() / expected.double().norm())


def calls(run):
    """How many products reach the library."""
    before = jitgemm.counters()
    run()
    return sum(jitgemm.counters()[name] - before[name] for name in ("hits", "misses"))


@pytest.mark.parametrize(
    ("kind", "products"), [("llama", 7), ("gemma2", 7), ("phi3", 5), ("gpt2", 5), ("qwen3_moe", 7), ("gpt_oss", 5)]
)
def test_a_model_computes_the_same_and_keeps_its_parameters(kind, products):
    model = build(kind)
    expected, state, parameters = (
        logits(copy.deepcopy(model).float()),
        copy.deepcopy(model.state_dict()),
        [*model.parameters()],
    )
    assert jitgemm.convert_(model) is model
    assert distance(logits(model), expected) < 0.03
    assert calls(lambda: logits(model)) == products
    assert all(new is old for new, old in zip(model.parameters(), parameters, strict=True))
    torch.testing.assert_close(model.state_dict(), state, rtol=0, atol=0)


@pytest.mark.parametrize("kind", ["llama", "phi3", "gpt2", "qwen3_moe", "gpt_oss"])
def test_a_quantized_model_stays_close_and_goes_through_safetensors(kind):
    model = build(kind)
    expected = logits(copy.deepcopy(model).float())
    jitgemm.convert_(model, weights="int8")
    assert isinstance(model.lm_head.weight, PackedWeight)
    assert distance(logits(model), expected) < 0.06
    matrices = [name for name, parameter in model.named_parameters() if parameter.ndim > 1 and "bias" not in name]
    assert all(any(word in name for word in ("embed", "wte", "wpe", "router", "mlp.gate.")) for name in matrices)

    other = jitgemm.convert_(build(kind), weights="int8")
    other.load_state_dict(safetensors.torch.load(safetensors.torch.save(model.state_dict())))
    assert torch.equal(logits(other), logits(model))


@pytest.mark.parametrize(("kind", "weights"), [("gemma2", None), ("qwen3_moe", "int4"), ("gpt_oss", "mxfp4")])
def test_each_product_is_of_a_kind_that_has_ready_kernels(kind, weights, configure, tmp_path):
    columns = ("layout", "type", "out", "bias", "activation", "scale_b", "gated", "grouped", "gathered", "epilogue")
    ready = set()
    for path in (Path(__file__).parents[2] / "tools/data/ready").glob("*.csv"):
        rows = csv.DictReader(line for line in path.read_text().splitlines() if not line.startswith("#"))
        ready |= {tuple(row[column] for column in columns) for row in rows}

    sizes = dict.fromkeys(("hidden_size", "intermediate_size", "moe_intermediate_size"), 256) | {"head_dim": 128}
    model = jitgemm.convert_(build(kind, **sizes), weights=weights)
    configure(db=str(tmp_path / "misses.db"), record_misses=True)
    logits(model)
    misses = sqlite3.connect(tmp_path / "misses.db").execute(f"select {','.join(columns)} from misses")
    called = {tuple("" if cell is None else str(cell) for cell in row) for row in misses}
    assert len(called) > 1
    assert called <= ready


@pytest.mark.parametrize("kind", ["llama", "qwen3_moe"])
def test_a_converted_model_trains(kind):
    models = build(kind), jitgemm.convert_(build(kind))
    models[1].load_state_dict(models[0].state_dict())
    for model in models:
        model(IDS, labels=IDS, use_cache=False).loss.backward()
    for old, new in zip(*(model.parameters() for model in models), strict=True):
        assert distance(new.grad, old.grad) < 0.1


@pytest.mark.parametrize(("kind", "weights"), [("qwen3_moe", None), ("llama", None), ("llama", "int8")])
def test_a_converted_mlp_compiles_into_one_graph(kind, weights):
    mlp, x = jitgemm.convert_(build(kind), weights).model.layers[0].mlp, normal(2, 4, 32)
    with torch.no_grad():
        expected = mlp(x)
        compiled = torch.compile(mlp, fullgraph=True, backend="inductor" if HAS_GPU else "aot_eager")
        assert distance(compiled(x), expected) < 0.02
        assert calls(lambda: compiled(x)) >= 2


def test_copies_conversions_and_saving(tmp_path):
    model = jitgemm.convert_(jitgemm.convert_(build("llama")))
    expected = logits(model)
    model.save_pretrained(tmp_path)
    plain = transformers.AutoModelForCausalLM.from_pretrained(tmp_path).to(DEVICE)
    for other in (plain, copy.deepcopy(model), pickle.loads(pickle.dumps(model)), copy.deepcopy(model).float()):
        assert distance(logits(other), expected) < 0.03
    assert distance(logits(jitgemm.convert_(model, "int8")), expected) < 0.06
    assert model.to("meta").lm_head.weight.device.type == "meta"


def test_left_alone_tells_why():
    reasons = jitgemm.left_alone(jitgemm.convert_(build("gpt_oss")))
    assert reasons.keys() == {"model.layers.0.mlp.router", "model.layers.0.mlp.experts"}
    assert "interleaved" in reasons["model.layers.0.mlp.experts"]
    assert jitgemm.left_alone(build("llama"), "int4") == {}


class Mlp(nn.Module):
    def __init__(self, formula):
        super().__init__()
        self.gate_proj, self.up_proj, self.down_proj = nn.Linear(32, 64), nn.Linear(32, 64), nn.Linear(64, 32)
        self.act_fn, self.norm, self.dropout = nn.SiLU(), nn.LayerNorm(64), nn.Dropout(0.5)
        self.formula, self.kept = formula, []
        self.to(DEVICE, torch.bfloat16).eval().requires_grad_(False)

    def forward(self, x):
        return self.formula(self, x)


def usual(m, x):
    return m.down_proj(m.act_fn(m.gate_proj(x)) * m.up_proj(x))


FUSED = {
    "usual": usual,
    "the roles swapped": lambda m, x: m.down_proj(m.gate_proj(x) * m.act_fn(m.up_proj(x))),
    "clamped": lambda m, x: m.down_proj(m.up_proj(x).clamp(-0.5, 0.5) * functional.relu(m.gate_proj(x)) ** 2),
}
LEFT_ALONE = {
    "scaled afterwards": lambda m, x: usual(m, x) * 2,
    "scaled before": lambda m, x: usual(m, x * 2),
    "a residual": lambda m, x: usual(m, x) + x,
    "a norm": lambda m, x: m.down_proj(m.norm(m.act_fn(m.gate_proj(x)) * m.up_proj(x))),
    "dropout": lambda m, x: m.down_proj(m.dropout(m.act_fn(m.gate_proj(x)) * m.up_proj(x))),
    "one projection twice": lambda m, x: m.down_proj(m.act_fn(m.gate_proj(x)) * m.gate_proj(x)),
    "another in training": lambda m, x: FUSED["clamped" if m.training else "usual"](m, x),
    "another by size": lambda m, x: FUSED["clamped" if len(x) > 4 else "usual"](m, x),
    "another by type": lambda m, x: FUSED["clamped" if isinstance(x, torch.Tensor) else "usual"](m, x),
    "another with gradients": lambda m, x: FUSED["clamped" if torch.is_grad_enabled() else "usual"](m, x),
    "keeps its inputs": lambda m, x: m.kept.append(x) or usual(m, x),
}


@pytest.mark.parametrize("name", FUSED | LEFT_ALONE)
def test_an_mlp_is_fused_only_if_that_is_what_it_computes(name):
    mlp, x = Mlp((FUSED | LEFT_ALONE)[name]), normal(8, 32)
    expected = copy.deepcopy(mlp).float()(x.float())
    jitgemm.convert_(mlp)
    assert not mlp.kept
    assert distance(mlp(x), expected) < 0.02
    assert calls(lambda: mlp(x)) == (2 if name in FUSED else 3)
    assert ("" in jitgemm.left_alone(mlp)) == (name in LEFT_ALONE)


@pytest.mark.parametrize("is_before", [True, False])
@pytest.mark.parametrize("child", ["gate_proj", "act_fn", "down_proj"])
def test_hooks_go_on_working(child, is_before):
    mlp, x = Mlp(usual), normal(8, 32)
    reference = copy.deepcopy(mlp)
    if not is_before:
        jitgemm.convert_(mlp)
    for module in (mlp, reference):
        module.get_submodule(child).register_forward_hook(lambda module, args, result: result + 1)
    if is_before:
        jitgemm.convert_(mlp)
    assert distance(mlp(x), reference(x)) < 0.02


def test_later_changes_to_a_fused_mlp_count():
    mlp, x = jitgemm.convert_(Mlp(usual)), normal(8, 32)
    changes = (
        lambda: mlp.up_proj.weight.mul_(2),
        lambda: setattr(mlp, "act_fn", nn.Tanh()),
        lambda: setattr(mlp.gate_proj, "weight", nn.Parameter(normal(64, 32), requires_grad=False)),
    )
    for change in changes:
        change()
        gate, up = (functional.linear(x, layer.weight, layer.bias) for layer in (mlp.gate_proj, mlp.up_proj))
        assert (
            distance(mlp(x), functional.linear(mlp.act_fn(gate) * up, mlp.down_proj.weight, mlp.down_proj.bias)) < 0.02
        )


def test_layers_that_may_compute_something_else_are_left_alone():
    class Doubled(nn.Linear):
        def forward(self, x):
            return super().forward(x) * 2

    patched, normed = nn.Linear(8, 8), nn.utils.parametrizations.weight_norm(nn.Linear(8, 8))
    patched.forward = lambda x: x
    model = nn.Sequential(Doubled(8, 8), patched, normed, nn.Linear(8, 8, dtype=torch.complex64)).to(DEVICE)
    types = [type(module) for module in model]
    assert jitgemm.left_alone(jitgemm.convert_(model)).keys() >= {"0", "1", "2", "3"}
    assert [type(module) for module in model] == types


def test_experts_of_a_subclass_are_left_alone():
    experts = build("qwen3_moe").model.layers[0].mlp.experts

    class Doubled(type(experts)):
        def forward(self, *arguments):
            return super().forward(*arguments) * 2

    experts.__class__ = Doubled
    assert "not one that Transformers" in jitgemm.left_alone(experts)[""]


def test_bad_arguments():
    with pytest.raises(ValueError, match="weights is 'int5'"):
        jitgemm.convert_(nn.Linear(8, 8), weights="int5")
    with pytest.warns(UserWarning, match="quantized nothing; the model: it is float32"):
        jitgemm.convert_(nn.Linear(8, 8), weights="int4")
