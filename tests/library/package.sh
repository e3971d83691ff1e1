#!/usr/bin/env bash
# Usage: package.sh deb|fetch BUILD_FOLDER
# Gets jitgemm as a user does, outside the checkout: unpacks the .deb, or fetches it from a git repository. Then it
# builds the examples, and tunes and runs on the simulator, and on the GPU if there is one.
set -euxo pipefail
here=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export TMPDIR=$work JITGEMM_DB=$work/tuning.db JITGEMM_EFFORT=quick JITGEMM_BUDGET_MS=1

build_examples() {
    local options=(-DCUDAToolkit_ROOT="$CUDA_HOME")
    [[ -x $CUDA_HOME/bin/nvcc ]] || options=(-DCMAKE_MODULE_PATH="$here/without_toolkit")
    CFLAGS="-Wall -Wextra -Werror" CXXFLAGS="-Wall -Wextra -Werror" "$CMAKE" -B examples-build "${options[@]}" "$@"
    "$CMAKE" --build examples-build --parallel "$(nproc)"
}

# run_examples ORIGIN: where the first should find its kernel.
run_examples() {
    [[ $(LD_PRELOAD=$CUDA_CALLS examples-build/driver_api) == "right, by "*", from the $1" ]]
    [[ $(LD_PRELOAD=$CUDA_CALLS JITGEMM_TUNE=strict examples-build/runtime_graph) == "right after 3 replays" ]]
    if [[ -x $CUDA_HOME/bin/nvcc ]] && nvidia-smi --list-gpus 2>/dev/null | grep -q '^GPU '; then
        for example in driver_api runtime_graph; do
            LD_LIBRARY_PATH='' JITGEMM_DB=:memory: "examples-build/$example"
        done
    fi
}

case $1 in
deb)
    command -v dpkg-deb || exit 77
    "$CPACK" --config "$2/CPackConfig.cmake" -G DEB -B packages
    depends=$(dpkg-deb --field packages/jitgemm_*.deb Depends)
    [[ $depends == *libsqlite3* && $depends == *libcsv* && $depends != *cuda* ]]
    dpkg-deb --extract packages/jitgemm_*.deb root
    root/usr/bin/jitgemm tune 96x64x48 --type f32
    JITGEMM_TUNE=strict JITGEMM_NVRTC=/absent root/usr/bin/jitgemm run 96x64x48 --type f32
    build_examples -S root/usr/share/doc/jitgemm/examples -DCMAKE_PREFIX_PATH="$work/root/usr"
    run_examples database
    ;;
fetch)
    mkdir repository # of the files as they are now, committed or not
    cp -r "$here"/../../{CMakeLists.txt,cmake,include,src,kernel_src,tuning_db} repository
    cp -r "$here/../../examples" .
    unset "${!GIT_@}" # a hook's would name the checkout
    export GIT_CONFIG_GLOBAL=/dev/null
    git -C repository init --quiet --initial-branch main
    git -C repository add .
    git -C repository -c user.name=test -c user.email=test@example.invalid commit --quiet --message Snapshot
    build_examples -S examples -DJITGEMM_GIT_URL="file://$work/repository"
    if grep -E '^JITGEMM_CSV|^CMAKE_BUILD_TYPE:.*=.' examples-build/CMakeCache.txt; then exit 1; fi
    run_examples tuner
    ;;
*) exit 2 ;;
esac
