#!/usr/bin/env bash
# Usage: bench/wide/run.sh SEED FOLDER [COUNT]
# Draws problems, times each through the C API, untuned and tuned, and judges the results, which it leaves in FOLDER.
# jitgemm-bench must be on the path, and have the ready kernels.
set -euo pipefail
here=$(dirname "$0")
folder=${2:?usage: bench/wide/run.sh SEED FOLDER [COUNT]}
mkdir -p "$folder"
"$here/draw.py" "$1" --count "${3:-300}" >"$folder/problems.csv"

status=0
bench() { jitgemm-bench "$folder/problems.csv" --both-ways --eager "$@" || status=1; }
JITGEMM_TUNE=never bench --db :memory: --csv "$folder/untuned.csv"
bench --db "$folder/tuning.db" --csv "$folder/tuned.csv"
"$here/judge.py" "$folder"/{tuned,untuned}.csv || status=1
exit "$status"
