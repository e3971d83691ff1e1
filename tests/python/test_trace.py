"""python -m jitgemm.trace, on small configs."""

import csv
import io
import json
import os
from unittest import mock

import pytest

from jitgemm.trace.__main__ import main

LLAMA = {
    "model_type": "llama",
    "architectures": ["LlamaForCausalLM"],
    "hidden_size": 256,
    "intermediate_size": 384,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "vocab_size": 1000,
    "dtype": "float16",
}
MIXTURE = LLAMA | {
    "model_type": "qwen3_moe",
    "architectures": ["Qwen3MoeForCausalLM"],
    "num_experts": 8,
    "num_experts_per_tok": 2,
    "moe_intermediate_size": 96,
    "head_dim": 64,
}
OWN_CODE = """
import pathlib, transformers
pathlib.Path({mark!r}).touch()
class Config(transformers.LlamaConfig):
    model_type = "own"
class Model(transformers.LlamaForCausalLM):
    config_class = Config
"""


@pytest.fixture
def run(tmp_path, capsys):
    def run(config, *options, tokens="8"):
        (tmp_path / "config.json").write_text(config if isinstance(config, str) else json.dumps(config))
        with mock.patch.dict(os.environ):
            status = main([str(tmp_path), "--tokens", tokens, *options])
        return status, *capsys.readouterr()

    return run


def listed(outcome, columns):
    status, out, err = outcome
    assert (status, err) == (0, "")
    return {" ".join(row.get(name, "-") for name in columns.split()) for row in csv.DictReader(io.StringIO(out))}


def test_a_dense_model_has_its_layers_alone_and_fused(run):
    layers = ["256 256", "128 256", "512 256", "384 256", "768 256", "256 384", "1000 256"]
    expected = {f"{m} {layer} rcr f16" for m in (1, 48, 64, 100) for layer in layers}
    assert listed(run(LLAMA, tokens="1,48-100"), "m n k layout type") == expected


def test_gpt2_has_its_layout_and_biases_past_its_last_position(run):
    config = {"model_type": "gpt2", "n_embd": 64, "n_layer": 1, "n_head": 2, "n_positions": 16, "vocab_size": 100}
    assert listed(run(config, "--type", "f32", tokens="40"), "m n k layout bias type") == {
        *(f"40 {layer} rrr column f32" for layer in ("192 64", "64 64", "256 64", "64 256")),
        "40 100 64 rcr none f32",
    }


def test_experts_are_groups_and_routers_stay_unquantized(run):
    blocks = {"quant_method": "fp8", "weight_block_size": [128, 128], "modules_to_not_convert": ["self_attn.o_proj"]}
    assert listed(run(MIXTURE | {"quantization_config": blocks}), "m n k batch grouped type scale_b") == {
        *(f"8 {n} 256 1 0 e4m3 128x128" for n in (256, 128, 512)),
        *(f"8 {n} 256 1 0 f16 none" for n in (256, 8, 1000)),
        "16 192 256 8 1 e4m3 128x128",
        "16 256 96 8 1 e4m3 128x128",
    }


def test_a_side_file_exempts_one_layer_of_two(run, tmp_path):
    side = {"quantization": {"quant_algo": "NVFP4", "group_size": 16, "exclude_modules": ["model.layers.1.mlp.down*"]}}
    (tmp_path / "hf_quant_config.json").write_text(json.dumps(side))
    assert {row for row in listed(run(LLAMA), "k type") if row.startswith("384")} == {"384 f16xe2m1", "384 f16"}


def test_groups_of_compressed_tensors(run):
    groups = {
        "all": {"targets": ["Linear"], "weights": {"num_bits": 4, "type": "int", "group_size": 64}},
        "down": {"targets": ["re:.*down_proj"], "weights": {"num_bits": 8, "type": "int", "strategy": "channel"}},
    }
    config = LLAMA | {"quantization_config": {"quant_method": "compressed-tensors", "config_groups": groups}}
    assert listed(run(config), "n k type scale_b") >= {"1000 256 f16xi4 1x64", "256 384 f16xi8 channel"}


def test_code_in_the_folder_runs_only_if_asked(run, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    mark = tmp_path / "has-run"
    (tmp_path / "own.py").write_text(OWN_CODE.format(mark=str(mark)))
    config = LLAMA | {
        "auto_map": {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"},
        "architectures": ["Model"],
    }
    assert "1000" in listed(run(config | {"_attn_implementation": "someone/kernel"}), "n")
    status, _, err = run(config | {"model_type": "own"})
    assert (status, mark.exists()) == (1, False)
    assert "--trust-remote-code" in err
    assert "1000" in listed(run(config | {"model_type": "own"}, "--trust-remote-code"), "n")
    assert mark.exists()


@pytest.mark.parametrize(
    ("config", "tokens", "message"),
    [
        (LLAMA, "8-4", '--tokens is "8-4"'),
        ("{", "8", "is not JSON"),
        ({}, "8", "has no model_type"),
        ({"model_type": "\x1b[31m"}, "8", r"the model type '\x1b[31m'"),
        (LLAMA | {"quantization_config": {"quant_method": "bitsandbytes"}}, "8", "quantized as bitsandbytes"),
        ({"model_type": "vit", "num_hidden_layers": 1}, "8", "cannot run the model on token ids"),
    ],
)
def test_a_failure_is_one_line(run, config, tokens, message):
    status, out, err = run(config, tokens=tokens)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
