#!/usr/bin/env bash
# Usage: check.sh BUILD_FOLDER
# Installs into a temporary folder, checks the exports and dependencies, and builds a user's program there.
set -euxo pipefail
here=$(realpath "$(dirname "$0")")
prefix=$(mktemp -d)
trap 'rm -rf "$prefix"' EXIT
"$CMAKE" --install "$1" --prefix "$prefix"
cd "$prefix"

shared=$(find "$prefix" -name libjitgemm.so)
libraries=$(dirname "$shared")
nm --dynamic --defined-only "$shared" | awk '{ print $3 }' | LC_ALL=C sort | diff "$here/exports.txt" -
if readelf --dynamic "$shared" bin/jitgemm | grep -E 'libcu|libnv|RPATH|RUNPATH'; then exit 1; fi

export PKG_CONFIG_PATH=$libraries/pkgconfig LD_LIBRARY_PATH=$libraries
version=$(pkg-config --modversion jitgemm)
read -ra flags <<<"-Wall -Wextra -Wpedantic -Werror ${SANITIZE:+-fsanitize=$SANITIZE} $(pkg-config --cflags jitgemm)"
read -ra shared_flags <<<"$(pkg-config --libs jitgemm)"
read -ra static_flags <<<"$(pkg-config --libs --static jitgemm)"
"$CC" -std=c11 "${flags[@]}" "$here/user.c" "${shared_flags[@]}" -o user-c
"$CXX" -std=c++17 "${flags[@]}" -x c++ "$here/user.c" "${shared_flags[@]}" -o user-c++
[[ $(./user-c) == "$version" && $(./user-c++) == "$version" ]]

rm "$shared"*
"$CC" -std=c11 "${flags[@]}" "$here/user.c" "${static_flags[@]}" -o user-static
[[ $(./user-static) == "$version" && $(bin/jitgemm --version) == "jitgemm $version" ]]
