#!/usr/bin/env bash
# Usage: bench/wide/run.sh SEED FOLDER [COUNT]
# Draws problems, times each through the C API, the preload library and Python, untuned and tuned, and judges the
# results, which it leaves in FOLDER. A rerun skips the steps that passed. jitgemm and jitgemm-bench must be on the path,
# libjitgemm_cublas.so on the loader's, and the package installed, all with the ready kernels. If jitgemm-precompile has
# made a FOLDER/cubins.db, both states start from copies of it.
set -euo pipefail
here=$(dirname "$0")
folder=${2:?usage: bench/wide/run.sh SEED FOLDER [COUNT]}
problems=$folder/problems.csv
mkdir -p "$folder"
drawn=$("$here/draw.py" "$1" --count "${3:-300}")
if [[ -e $problems && $(<"$problems") != "$drawn" ]]; then
    echo "$0: $folder holds another draw" >&2
    exit 2
fi
echo "$drawn" >"$problems"

# step NAME COMMAND...: its output goes to NAME in the folder.
status=0
step() {
    local output=$folder/$1
    [[ ! -e $output.passed ]] || return 0
    echo "== $1" >&2
    "${@:2}" >"$output" && touch "$output.passed" || status=1
}

# time_all STATE: each state has its own database.
time_all() {
    step "$1.txt" jitgemm-bench "$problems" --both-ways --eager --long-calls-once --preload libjitgemm_cublas.so \
        --csv "$folder/$1.csv"
    step "$1-python.csv" "$here/package.py" "$problems"
}

for state in untuned tuned; do
    [[ ! -e $folder/cubins.db || -e $folder/$state.db ]] || cp "$folder/cubins.db" "$folder/$state.db"
done
export JITGEMM_CUBLAS_REPORT=1 JITGEMM_DB=$folder/untuned.db JITGEMM_TUNE=never
time_all untuned
export JITGEMM_DB=$folder/tuned.db JITGEMM_TUNE=first-call
step tuning.txt jitgemm tune "$problems"
time_all tuned
"$here/judge.py" "$folder" || status=1
exit "$status"
