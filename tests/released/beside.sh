#!/usr/bin/env bash
# Usage: tests/released/beside.sh COMMIT
# Builds a released commit, and checks it beside what scripts/test has built. Its example must run on the new library,
# on the simulator, and its command must keep its rows in a database that the new one writes to. It needs NVRTC and the
# repository's history, but no GPU.
set -euxo pipefail
commit=${1:?give the commit of a release, as in 1777386}
repository=$(realpath "$(dirname "$0")/../..")
build=$repository/build
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

cuda=$(sed -n 's/^JITGEMM_CUDA_INCLUDE_DIR:[A-Z]*=//p' "$build/CMakeCache.txt")
git -C "$repository" archive --prefix source/ "$commit" | tar x
cmake -S source -B released -DJITGEMM_BUILD_TESTS=OFF -DJITGEMM_CUDA_INCLUDE_DIR="$cuda" >/dev/null
cmake --build released --parallel "$(nproc)" >/dev/null

calls=$build/tests/library
cc -Isource/include -I"$cuda" source/examples/driver_api.c -Lreleased -ljitgemm -L"$calls" -lcuda_calls -o example
answer=$(JITGEMM_DB=:memory: JITGEMM_BUDGET_MS=1 LD_LIBRARY_PATH=$build:$build/stand-in:$calls ./example)
[[ $answer == "right, by "* ]]

export JITGEMM_DB=$work/tuning.db
shapes=source/tests/released/shapes.csv
released/jitgemm tune "$shapes" --device h100
released/jitgemm export "$shapes" >before.csv

# Beside them go problems and families that the release lacks, and the new cubins for its own choices.
"$repository/bench/wide/draw.py" 1 --count 40 | "$build/jitgemm" tune - --device h100
"$build/jitgemm" import before.csv
"$build/jitgemm" tune "$shapes" --device h100 --check

released/jitgemm export "$shapes" | diff before.csv -
JITGEMM_NVRTC=/absent released/jitgemm tune "$shapes" --device h100 --check
