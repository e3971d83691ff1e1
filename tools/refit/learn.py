#!/usr/bin/env python3
"""Learns the cost model's errors, as the trees of src/plan/correction.c.

Usage: learn.py FEATURES [OUTPUT]. FEATURES is from jitgemm-list-features. It prints the regret before and after on the
shapes that a first fit holds out, and writes the trees of a second fit, to all shapes, to OUTPUT.
"""

import json
import sys
import tempfile
import textwrap
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd

DEPTH, STEPS_PER_LOG = 6, 1024  # as in correction.c
FIRST_FEATURE = 4  # among the columns

# The loss ignores an error that all of a problem's trials share, since that moves no ranking.
SETTINGS = {
    **{"loss_function": "QueryRMSE", "iterations": 192, "learning_rate": 0.45, "depth": DEPTH, "border_count": 64},
    **{"bootstrap_type": "No", "random_strength": 0, "verbose": False, "allow_writing_files": False},
}


def features_of(trials: pd.DataFrame) -> pd.DataFrame:
    return trials.iloc[:, FIRST_FEATURE:]


def fit(trials: pd.DataFrame) -> catboost.CatBoost:
    """Problems count alike, and within each a trial counts less the further its time and its estimate are behind."""
    times = trials[["time_us", "estimate_us"]]
    weights = (times.groupby(trials.problem).transform("min") / times).max(axis=1) ** 2
    weights /= weights.groupby(trials.problem).transform("sum")
    errors = np.log(trials.time_us / trials.estimate_us)
    pool = catboost.Pool(features_of(trials), errors, weight=weights / weights.mean(), group_id=trials.problem)
    return catboost.CatBoost(SETTINGS).fit(pool)


def describe_regret(trials: pd.DataFrame, estimates_us: pd.Series) -> str:
    """Trials that the estimates cannot tell apart count with their mean."""
    is_picked = estimates_us == estimates_us.groupby(trials.problem).transform("min")
    regrets = trials[is_picked].groupby("problem").time_us.mean() / trials.groupby("problem").time_us.min()
    return f"mean regret {np.exp(np.log(regrets).mean()):.3f}, and over 1.2 in {(regrets > 1.2).mean():.1%}"


def spell_tree(tree: dict[str, Any], names: list[str]) -> str:
    """A tree may have stopped short of its depth. The features and thresholds that it lacks are then 0."""
    features = ", ".join(f"JG_FEATURE_{names[split['float_feature_index']]}" for split in tree["splits"])
    thresholds = ", ".join(f"{np.float32(split['border'])!s}F" for split in tree["splits"])
    leaves = [str(round(value * STEPS_PER_LOG)) for value in tree["leaf_values"]]
    text = f"{{{{{features}}}, {{{thresholds}}}, {{{', '.join(leaves * (2**DEPTH // len(leaves)))}}}}},"
    return textwrap.fill(text, 120, subsequent_indent=" ", break_on_hyphens=False)


def write_trees(model: catboost.CatBoost, output: Path) -> None:
    with tempfile.NamedTemporaryFile("r") as file:
        model.save_model(file.name, format="json")
        trees = json.loads(Path(file.name).read_text())["oblivious_trees"]
    lines = ["/* Written by scripts/refit. */", *(spell_tree(tree, model.feature_names_) for tree in trees)]
    output.write_text("\n".join(lines) + "\n")


def main() -> None:
    trials = pd.read_csv(sys.argv[1])
    held_out = trials[trials.is_held_out == 1]
    corrections = np.exp(fit(trials[trials.is_held_out == 0]).predict(features_of(held_out)))
    print(f"On {held_out.problem.nunique()} of {trials.problem.nunique()} problems, which were held out:")
    print(f"  the cost model has a {describe_regret(held_out, held_out.estimate_us)}")
    print(f"  corrected, it has a {describe_regret(held_out, held_out.estimate_us * corrections)}")
    if len(sys.argv) > 2:
        write_trees(fit(trials), Path(sys.argv[2]))


if __name__ == "__main__":
    main()
