"""The scripts of bench/wide."""

import csv
import importlib
import io
import random
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import DEVICE, needs_device

WIDE = Path(__file__).parents[2] / "bench" / "wide"


def run(*arguments, **options):
    return subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, text=True, **options)


def test_a_draw_has_every_kind_and_only_valid_problems():
    drawn = run(WIDE / "draw.py", 7, check=True).stdout
    rows = list(csv.DictReader(io.StringIO(drawn)))
    assert len(rows) == 300
    assert len({row["suite"] for row in rows}) == 16
    assert run(WIDE / "draw.py", 7).stdout == drawn != run(WIDE / "draw.py", 8, "--count", 1).stdout

    listed = run("-c", "from jitgemm._command import main; main()", "shapes", "-", input=drawn, check=True)
    assert len(listed.stdout.splitlines()) > 290


def judge(tmp_path, **files):
    """Each file has 40 good problems, and these rows: (m, calls, the peer's time, jitgemm's, the preload library's)."""
    for name in ("tuned", "untuned", "tuned_python", "untuned_python"):
        rows = [(m, "spaced", 1, 1, 1) for m in range(1, 41)] + files.get(name, [])
        lines = [f"plain,{m},8,8,1,1,{way},{peer},{peer},{own},{other},ok" for m, way, peer, own, other in rows]
        header = "suite,m,n,k,batch,run,calls,cublas_best_us,torch_us,jitgemm_us,other_us,check"
        (tmp_path / f"{name.replace('_', '-')}.csv").write_text("\n".join([header, *lines, ""]))
    return run(WIDE / "judge.py", tmp_path)


def test_the_judge_goes_by_each_problems_worst_way_in_each_interface(tmp_path):
    untuned = [(1, "eager", 71, 100, 100), (2, "eager", 1, 5, "")]
    assert judge(tmp_path, tuned=[(1, "eager", 95, 100, 100)], untuned=untuned).returncode == 0
    for files in (
        {"tuned": [(1, "eager", 89, 100, 89)]},
        {"tuned": [(1, "eager", 89, 89, 100)]},
        {"tuned_python": [(m, "eager", 95, 100, "") for m in (1, 2)]},
        {"untuned": [(1, "eager", 69, 69, 100)]},
    ):
        verdict = judge(tmp_path, **files)
        assert verdict.returncode == 1
        assert "eager        1x8x8" in verdict.stdout


def test_a_problem_without_a_peer_in_c_is_held_to_pytorchs_fastest_way(tmp_path):
    python = [(50, "eager", 200, 100, ""), (50, "spaced", 100, 100, "")]
    assert judge(tmp_path, tuned=[(50, "spaced", "", 100, "")], tuned_python=python).returncode == 0
    assert judge(tmp_path, tuned=[(50, "spaced", "", 120, "")], tuned_python=python).returncode == 1


def test_the_judge_fails_wrong_and_absent_results(tmp_path):
    judge(tmp_path)
    with (tmp_path / "untuned.csv").open("a") as file:
        file.write("plain,1,8,8,1,1,eager,,,,,D is off\n")
    verdict = run(WIDE / "judge.py", tmp_path)
    assert (verdict.returncode, verdict.stdout.splitlines()[-1]) == (1, "WRONG  untuned.csv: 1x8x8 batch=1: D is off")

    judge(tmp_path)
    (tmp_path / "tuned-python.csv").unlink()
    assert "MISSED 0 of 0" in run(WIDE / "judge.py", tmp_path).stdout


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(WIDE)
    return importlib.import_module


def drawn(script, count):
    draw, rng = script("draw"), random.Random(7)
    return [{column: str(cells.get(column, "")) for column in draw.COLUMNS} for cells in map(draw.draw, [rng] * count)]


def test_both_sides_of_each_drawn_problem_give_results_of_one_shape_and_type(script, monkeypatch):
    calls = script("calls")
    monkeypatch.setattr(
        calls.Problem, "weights", lambda self, *shape: [self.random(*shape)] * 2
    )  # packing needs values
    problems = [calls.Problem(cells, "meta") for cells in drawn(script, 300) if not cells["grouped"]]
    problems = [problem for problem in problems if problem.is_in_package()]
    assert len(problems) > 200
    for problem in problems:
        sides = problem.calls()
        theirs, ours = (
            result[-1] if isinstance(result, tuple) else result for result in (sides.theirs(), sides.ours())
        )
        assert (theirs.shape, theirs.dtype) == (ours.shape, ours.dtype), problem.cells
        assert ours.numel() == problem.m * problem.n * problem.batch


@needs_device
@pytest.mark.parametrize("suite", ["ragged", "fused", "program", "gated", "packed", "grouped"])
@torch.no_grad()
def test_both_sides_compute_the_same(script, suite):
    cells = next(cells for cells in drawn(script, 300) if cells["suite"] == suite)
    sizes = {"m": "24", "n": "64", "k": "128", "batch": "3" if cells["grouped"] else "1"}
    sides, package = script("calls").Problem(cells | sizes, DEVICE).calls(), script("package")
    assert package.compare(sides) == "ok"
    ours = sides.ours()
    sides.ours = lambda: tuple(-result for result in ours) if isinstance(ours, tuple) else -ours
    assert "differ" in package.compare(sides)
