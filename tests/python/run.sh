#!/usr/bin/env bash
# Usage: run.sh BUILD_FOLDER ENVIRONMENT [PYTEST_OPTION...]
# Builds the wheel around a build's library and command, installs it outside the repository, and tests it there.
# ENVIRONMENT is a Python with PyTorch. Without it the status is 77, for "skipped".
set -euo pipefail
repository=$(realpath "$(dirname "$0")/../..")
build=$(realpath "$1")
[[ -x $2/bin/python ]] || exit 77
PATH=$(realpath "$2")/bin:$PATH

folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"
export PIP_ROOT_USER_ACTION=ignore PYTHONPATH=$folder/installed PYTHONPYCACHEPREFIX=$build/cache/python
python -m pip wheel --quiet --no-build-isolation --no-deps "$repository" \
    -C cmake.define.JITGEMM_PREBUILT="$build" -C cmake.define.JITGEMM_WERROR=ON
python -m pip install --quiet --no-deps --no-compile --target installed jitgemm-*.whl
python -m pytest -q -p no:cacheprovider -n 2 --dist loadfile "$repository/tests/python" "${@:3}"
