"""The scripts of bench/wide."""

import csv
import io
import subprocess
import sys
from pathlib import Path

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


def judge(tmp_path, tuned, untuned):
    for name, rows in (("tuned", tuned), ("untuned", untuned)):
        lines = [f"{suite},{m},8,8,1,{calls},{ratio},{check}" for suite, m, calls, ratio, check in rows]
        (tmp_path / name).write_text("\n".join(["suite,m,n,k,run,calls,ratio,check", *lines]))
    return run(WIDE / "judge.py", tmp_path / "tuned", tmp_path / "untuned")


def test_the_judge_goes_by_each_problems_worst_way(tmp_path):
    good = [("plain", m, "spaced", 1.0, "ok") for m in range(1, 41)]
    untuned = [("plain", 1, "spaced", 0.71, "ok"), ("packed", 1, "spaced", 0.2, "ok")]
    assert judge(tmp_path, [*good, ("plain", 1, "eager", 0.95, "ok")], untuned).returncode == 0

    for bad in ([("plain", 1, "eager", 0.89, "ok")], [("plain", m, "eager", 0.95, "ok") for m in (1, 2)]):
        verdict = judge(tmp_path, good + bad, untuned)
        assert verdict.returncode == 1
        assert "eager        1x8x8" in verdict.stdout
    assert judge(tmp_path, good, [("tiny", 1, "spaced", 0.69, "ok")]).returncode == 1
    assert "WRONG  1x8x8: D is off" in judge(tmp_path, [*good, ("plain", 1, "eager", "", "D is off")], untuned).stdout
