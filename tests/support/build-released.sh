#!/bin/bash
# usage: build-released.sh BUILD_TREE
# Makes BUILD_TREE/tests/released/prefix an install of the first release, built once from the git
# history: the library, the command and the backends but for openmp and mpi. Trees that are given the
# same RELEASED_DIR share one build. Exits with 77 where there is no history.
set -euo pipefail
commit=ffd3471
source=$(realpath "$(dirname "$0")/../..")
link=$(realpath "$1")/tests/released
top=${RELEASED_DIR:-$link}

if [[ ! -e $source/.git ]] || ! git -C "$source" cat-file -e "$commit^{commit}" 2>/dev/null; then
    echo "skipped: the source has no history, so the release cannot be built"
    exit 77
fi

mkdir -p "$top"
exec 9>"$top/lock"
flock 9
[[ $top -ef $link ]] || { rm -rf "$link" && ln -s "$top" "$link"; }
[[ ! -e $top/built ]] || exit 0

# The flags of the tree that happens to ask first must not reach a build that others share.
unset CC CXX CFLAGS CXXFLAGS LDFLAGS MAKEFLAGS MAKELEVEL MFLAGS
rm -rf "$top/source" "$top/prefix"
mkdir "$top/source"
git -C "$source" archive "$commit" | tar -x -C "$top/source"
cd "$top/source"
sed -i '\,^include \(tests\|examples\|docs\)/,d' Makefile.am
{
    autoreconf -i &&
        ./configure --prefix="$top/prefix" --disable-dependency-tracking --disable-static CFLAGS=-O0 \
            --without-{openmp,mpi,tbb,libuv,libdw,zlib,jansson,criterion,scdoc} &&
        make -j"$(nproc)" && make install
} >"$top/log" 2>&1 9>&- || { tail -n 40 "$top/log" && exit 1; }
touch "$top/built"
