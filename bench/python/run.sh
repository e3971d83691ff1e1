#!/usr/bin/env bash
# Usage: bench/python/run.sh
# Checks the installed package's targets on a GPU, from an empty database. It goes on after one that is missed.
set -uo pipefail
cd "$(dirname "$0")" || exit

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
export JITGEMM_DB=$folder/tuning.db

status=0
python3 host_cost.py || status=1
python3 converted.py || status=1
python3 accuracy.py || status=1
python3 -m pytest -q -p no:cacheprovider -rs ../../tests/python/test_dlpack.py -k 'test_cupy or test_jax' || status=1
exit "$status"
