# What the scripts share. Sourcing it moves to the top of the repository.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

readonly BUILD_PACKAGES=(build-essential cmake ninja-build libsqlite3-dev libxxhash-dev libcsv-dev)
# shellcheck disable=SC2034 # for the scripts that source this
readonly TEST_PACKAGES=(file git libblas-test libcminpack-dev libcriterion-dev libzstd-dev locales parallel pkg-config
    sqlite3 xz-utils)
# shellcheck disable=SC2034 # likewise
readonly TRIALS=tools/data/trials.csv.xz
readonly OLDEST_NVRTC=$PWD/build/wheels/oldest/nvidia/cuda_nvrtc/lib/libnvrtc.so.12

say() { printf '\n== %s\n' "$*" >&2; }

die() {
    printf '%s: %s\n' "$0" "$*" >&2
    exit 1
}

# For a script that takes no arguments: prints the comment at its top if it is given any.
refuse_arguments() {
    (($# == 0)) && return
    sed -n '2,/^[^#]/s/^# \?//p' "scripts/$(basename "$0")"
    [[ $1 == --help || $1 == -h ]] && exit 0
    exit 2
}

# Installs those of these Debian packages that are missing.
install_packages() {
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian or Ubuntu, so nothing is installed. Needed are the equivalents of: $*"
        return
    fi
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    if ((EUID != 0)); then
        command -v sudo >/dev/null || die "there is no sudo; as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing with apt-get: ${missing[*]}"
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# install_wheels NAME REQUIREMENT...: unpacks PyPI packages in build/wheels/NAME, unless just these are there.
install_wheels() {
    local folder=build/wheels/$1
    shift
    [[ $(cat "$folder/requirements" 2>/dev/null) == "$*" ]] && return
    python3 -m pip --version &>/dev/null || install_packages python3-pip ca-certificates
    say "Installing from PyPI into $folder: $*"
    rm -rf "$folder"
    PIP_ROOT_USER_ACTION=ignore python3 -m pip install --quiet --only-binary :all: --target "$folder" "$@"
    echo "$*" >"$folder/requirements"
}

install_oldest_nvrtc() { install_wheels oldest nvidia-cuda-nvrtc-cu12==12.4.127; }

# A Python for the package's tests, with the oldest PyTorch that it supports. PyPI's PyTorch would bring gigabytes of
# CUDA libraries, so this one is conda-forge's, for the CPU.
install_python_environment() {
    local folder=$PWD/build/python-env
    local conda=(python=3.12 pip numpy 'pytorch=2.10=cpu_generic*')
    local pypi=(cmake pytest pytest-xdist scikit-build-core transformers==5.17.0)
    [[ $(cat "$folder/requirements" 2>/dev/null) == "${conda[*]} ${pypi[*]}" ]] && return
    if ! command -v micromamba >/dev/null; then
        say "There is no micromamba, so the Python package's tests are skipped"
        return
    fi
    say "Installing into build/python-env: ${conda[*]} ${pypi[*]}"
    rm -rf "$folder"
    micromamba create --quiet --yes --no-pyc --prefix "$folder" --channel conda-forge "${conda[@]}"
    PIP_ROOT_USER_ACTION=ignore "$folder/bin/python" -m pip install --quiet --no-compile "${pypi[@]}"
    echo "${conda[*]} ${pypi[*]}" >"$folder/requirements"
}

has_gpu() { nvidia-smi --list-gpus 2>/dev/null | grep -q '^GPU '; }

# Whether CUDA 12.4 or later is where CMake will look first.
has_toolkit() {
    local root
    for root in ${CUDA_HOME:+"$CUDA_HOME"} /usr /usr/local/cuda; do
        [[ -f $root/include/nvrtc.h && -f $root/include/cuda.h ]] || continue
        (($(awk '$1 == "#define" && $2 == "CUDA_VERSION" { print $3 }' "$root/include/cuda.h") >= 12040))
        return
    done
    return 1
}

# Installs what a build needs, and the packages given.
install_build_tools() {
    install_packages "${BUILD_PACKAGES[@]}" "$@"
    has_toolkit ||
        install_wheels current nvidia-cuda-nvrtc==13.0.88 nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88
}

# Builds everything in build/, with the CMake options given.
build() {
    say "Building in build/"
    cmake --preset release "$@" >/dev/null
    cmake --build build --parallel "$(nproc)"
}

# Likewise, with the ready kernels. The oldest NVRTC compiles them, so that every supported driver loads them.
build_with_ready_kernels() {
    install_packages libzstd-dev
    install_oldest_nvrtc
    say "The first build compiles the ready kernels, which takes some minutes"
    build -DJITGEMM_READY_KERNELS=ON -DJITGEMM_READY_NVRTC="$OLDEST_NVRTC" "$@"
}

# Builds one target in build/. A new folder is set up without the tests, which need more packages.
build_target() {
    say "Building $1 in build/"
    if [[ -f build/build.ninja ]]; then
        cmake build >/dev/null
    else
        cmake --preset release -DJITGEMM_BUILD_TESTS=OFF >/dev/null
    fi
    cmake --build build --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$1"
}
