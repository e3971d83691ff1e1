#!/usr/bin/env bash
# Usage: tuning_db/seeds/measure.sh [FOLDER]
# Measures each MODEL.json here on the first visible GPU, which must be idle, and writes MODEL.csv to FOLDER (this one).
# It takes jitgemm from the path.
set -euo pipefail
seeds=$(dirname "$0")
folder=${1:-$seeds}
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
unset JITGEMM_SEED_DB JITGEMM_FORCE

for config in "$seeds"/*.json; do
    model=$(basename "$config" .json)
    shapes=("$config" --tokens 1-8192 --db "$scratch/$model.db")
    jitgemm tune "${shapes[@]}" >/dev/null
    jitgemm tune "${shapes[@]}" >/dev/null # redoes any that came out provisional
    jitgemm tune "${shapes[@]}" --check >/dev/null
    jitgemm export --db "$scratch/$model.db" >"$folder/$model.csv"
done
