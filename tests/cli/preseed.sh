#!/usr/bin/env bash
# Usage: tests/cli/preseed.sh tune|serve FOLDER [CONFIG [TOKENS]]
# The way from a model to a server that never tunes, with the jitgemm on the path. By default the model is Llama-3-8B
# at 12 token counts.
#   tune    preseeds the model on the GPU, tells how long that took, and exports it to FOLDER/choices.csv
#   serve   imports that file with the GPU hidden. Then it runs and verifies every shape, in strict mode, from a
#           read-only database and without NVRTC. This may be on another GPU of the same architecture.
set -euo pipefail
[[ $# -ge 2 && $1 =~ ^(tune|serve)$ ]] || { sed -n '2,/^[^#]/s/^# \?//p' "$0" >&2 && exit 2; }
choices=$2/choices.csv
model=("${3:-$(dirname "$0")/../../tuning_db/seeds/llama-3-8b.json}" --tokens "${4:-1,4-4096}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
unset JITGEMM_SEED_DB
export JITGEMM_DB=$scratch/tuning.db

milliseconds() { date +%s%3N; }

tune() {
    local start
    start=$(milliseconds)
    jitgemm tune "${model[@]}"
    echo "preseeded in $(($(milliseconds) - start)) ms"
    mkdir -p "$(dirname "$choices")"
    jitgemm export >"$choices"
}

# Turns each row of a list into the arguments of jitgemm run.
as_arguments() {
    awk -F, 'NR == 1 { split($0, names); next }
             { line = $1 "x" $2 "x" $3
               for (i = 4; i <= NF; ++i) if ($i != "") { sub("_", "-", names[i]); line = line " --" names[i] " " $i }
               print line }'
}

serve() {
    local start shapes hits right before
    start=$(milliseconds)
    CUDA_VISIBLE_DEVICES='' jitgemm import "$choices"
    echo "imported in $(($(milliseconds) - start)) ms"
    jitgemm check
    chmod a-w "$JITGEMM_DB"
    before=$(cksum <"$JITGEMM_DB")

    jitgemm shapes "${model[@]}" | as_arguments >"$scratch/shapes"
    shapes=$(wc -l <"$scratch/shapes")
    # shellcheck disable=SC2016 # for the inner shell, whose one echo keeps the reports apart
    JITGEMM_TUNE=strict JITGEMM_NVRTC=/absent xargs -P "$(($(nproc) < 6 ? $(nproc) : 6))" -L 1 \
        sh -c 'echo "$*: $(jitgemm run "$@" 2>&1 | tr -s "\n " "  ")"' sh <"$scratch/shapes" >"$scratch/reports"
    hits=$(grep -c 'from the database .* compiled 0 kernels timed 0 ' "$scratch/reports" || true)
    right=$(grep -c ' verified ' "$scratch/reports" || true)
    grep -v 'from the database .* verified ' "$scratch/reports" || true
    echo "$shapes shapes, $hits hits, $right right, on $(sed -n '1s/.* device \(.*\) database \/.*/\1/p' "$scratch/reports")"
    [[ $(cksum <"$JITGEMM_DB") == "$before" ]] || { echo "the database was changed" && exit 1; }
    ((hits == shapes && right == shapes))
}

if [[ $1 == tune ]]; then tune; else serve; fi
