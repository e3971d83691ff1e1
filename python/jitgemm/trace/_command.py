"""Asks the `jitgemm` command what it knows already: token ranges, quantization formats and how to write a list."""

import csv
import io
import json
import re
import subprocess
from collections.abc import Iterable
from typing import Any

from jitgemm._command import PROGRAM

Cells = dict[str, str]

# The smallest model that has a dense layer, with n = k = 256, and experts.
_PROBE = {
    "model_type": "mixtral",
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
    "num_local_experts": 2,
    "vocab_size": 128,
}
_TYPE_COLUMNS = ("type", "out", "scale_a", "scale_b")


class TraceError(Exception):
    """A failure that is told to the user in one line."""


def _shapes(text: str, *options: str) -> str:
    done = subprocess.run([PROGRAM, "shapes", "-", *options], input=text, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        message = re.sub(r"^jitgemm: (stdin:(\d+:)? )?", "", done.stderr.partition("\n")[0])
        raise TraceError(message.replace(", --scale-a and --scale-b", ""))
    return done.stdout


def _probe(tokens: str, **config: Any) -> list[Cells]:
    return list(csv.DictReader(io.StringIO(_shapes(json.dumps(_PROBE | config), f"--tokens={tokens}"))))


def token_counts(tokens: str) -> list[int]:
    return list(dict.fromkeys(int(row["m"]) for row in _probe(tokens, dtype="bf16") if row["batch"] == "1"))


def stored_cells(quantization: dict[str, Any], dtype: str) -> tuple[Cells, Cells]:
    """The columns that tell the types of a dense layer and of experts, under a config that exempts no layer."""
    rows = _probe("1", dtype=dtype, quantization_config=quantization)
    dense = next(row for row in rows if (row["n"], row["k"]) == ("256", "256"))
    experts = next(row for row in rows if row["batch"] != "1")
    return {name: dense.get(name, "") for name in _TYPE_COLUMNS}, {
        name: experts.get(name, "") for name in _TYPE_COLUMNS
    }


def shape_list(rows: Iterable[Cells]) -> str:
    """Without repeats, and with only the columns that it needs."""
    text = io.StringIO()
    writer = csv.DictWriter(text, ["m", "n", "k", "batch", "layout", "bias", "grouped", *_TYPE_COLUMNS])
    writer.writeheader()
    writer.writerows(rows)
    return _shapes(text.getvalue())
