#!/usr/bin/env bash
# Usage: check.sh BUILD_FOLDER
# Unpacks the tarball in a temporary folder, checks the exports and dependencies, and builds a user's program there.
set -euxo pipefail
here=$(realpath "$(dirname "$0")")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"$CPACK" --config "$1/CPackConfig.cmake" -G TGZ -B packages
mkdir prefix
tar --extract --file packages/jitgemm-*.tar.gz --directory prefix --strip-components 1

exports() { nm --dynamic --defined-only "$1" | awk '{ print $3 }' | LC_ALL=C sort; }

shared=$(find "$work/prefix" -name libjitgemm.so)
libraries=$(dirname "$shared")
preload=$libraries/libjitgemm_cublas.so
exports "$shared" | diff "$here/exports.txt" -
exports "$preload" | diff "$here/preload-exports.txt" -
if readelf --dynamic "$shared" prefix/bin/jitgemm | grep -E 'libcu|libnv|RPATH|RUNPATH'; then exit 1; fi
if readelf --dynamic "$preload" | grep -E 'libcu|libnv|libsqlite'; then exit 1; fi
[[ $(readelf --dynamic "$preload") == *"path: [\$ORIGIN]"* ]]

export PKG_CONFIG_PATH=$libraries/pkgconfig LD_LIBRARY_PATH=$libraries
version=$(pkg-config --modversion jitgemm)
[[ $(readelf --dynamic "$shared") == *"soname: [libjitgemm.so.${version%%.*}]"* ]]
read -ra flags <<<"-Wall -Wextra -Wpedantic -Werror ${SANITIZE:+-fsanitize=$SANITIZE} $(pkg-config --cflags jitgemm)"
read -ra shared_flags <<<"$(pkg-config --libs jitgemm)"
read -ra static_flags <<<"$(pkg-config --libs --static jitgemm)"
"$CC" -std=c11 "${flags[@]}" "$here/user.c" "${shared_flags[@]}" -o user-c
"$CXX" -std=c++17 "${flags[@]}" -x c++ "$here/user.c" "${shared_flags[@]}" -o user-c++
[[ $(./user-c) == "$version" && $(./user-c++) == "$version" ]]

CFLAGS=${SANITIZE:+-fsanitize=$SANITIZE} "$CMAKE" -S "$here/static_user" -B static -DCMAKE_PREFIX_PATH="$work/prefix"
"$CMAKE" --build static
rm "$shared"*
"$CC" -std=c11 "${flags[@]}" "$here/user.c" "${static_flags[@]}" -o user-static
[[ $(./user-static) == "$version" && $(static/user) == "$version" ]]
[[ $(prefix/bin/jitgemm --version) == "jitgemm $version" ]]
