# shellcheck shell=bash
# An install that was moved finds its own library and plugins, and programs link against it.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
unset LD_LIBRARY_PATH

cp -a "$INSTALLED_ROOT" moved
bindir=$(pwd -P)/moved${INSTALLED_BINDIR#"$INSTALLED_ROOT"}
libdir=$(pwd -P)/moved${INSTALLED_LIBDIR#"$INSTALLED_ROOT"}
export PKG_CONFIG_PATH=$libdir/pkgconfig

expect_output "plait $(pkg-config --modversion plait)" "$bindir/plait" --version
! readelf -d "$bindir"/* "$libdir"/*.so "$libdir"/plait/*.so | grep -F "$TOP_BUILDDIR/api" ||
    fail "an installed file looks for libraries in the build tree"

compile_with squares "$TOP_SRCDIR/tests/packaging/squares.c" plait
echo 'three short words' >text
"$bindir/plait" backends --json >listed
for backend in $(local_backends); do
    path=$(grep -o "/[^\"]*/plait-$backend.so" listed)
    [[ $path -ef $libdir/plait/plait-$backend.so ]] || fail "it loads $path"
    expect_output '1 3 18' env PLAIT_BACKEND="$backend" "$bindir/plait-wc" --total text
    expect_output '0 1 4 9' env PLAIT_BACKEND="$backend" ./squares
done

# The library needs nothing of any backend's.
! readelf -d "$libdir/libplait.so" | grep -E 'NEEDED.*(omp|mpi|redis|ssl|libuv|tbb|libdw)' ||
    fail "libplait links a library that it should only load"

if command -v "${CXX%% *}" >/dev/null; then
    cp "$TOP_SRCDIR/tests/packaging/squares.c" squares.cpp
    CC="$CXX -std=c++11 -pedantic" compile_with squares++ squares.cpp plait
    expect_output '0 1 4 9' ./squares++
fi
