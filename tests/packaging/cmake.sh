# shellcheck shell=bash
# find_package finds an install that is not at its prefix.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v cmake >/dev/null || skip "no cmake"
unset MAKEFLAGS MAKELEVEL

cmake -S "$TOP_SRCDIR/tests/packaging" -B . -DCMAKE_PREFIX_PATH="$INSTALLED_LIBDIR/cmake"
cmake --build .
expect_output '0 1 4 9' env PLAIT_BACKEND=fork ./squares
expect_output 9 env PLAIT_BACKEND=fork ./lambda
