# shellcheck shell=bash
# Python loads a C library, whose map gives the same on threads, fresh processes and a cluster.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
python=$(PATH=/usr/bin:$PATH command -v python3) || skip "no python3"
! is_sanitized || skip "Python cannot load a library that needs a sanitizer's runtime"
library=$TOP_BUILDDIR/examples/python/.libs/libprimes.so
primes=("$python" "$TOP_SRCDIR/examples/python/primes.py" "$library")

# counts COMMAND...: the command is put in front of Python.
counts() {
    expect_output '25 143 1061 8363' "$@" "${primes[@]}" 0-100 100-1000 1000-10000 10000-100000
    expect_failure 1 'item 1 of "primes" failed: 9 to 3 is no range' "$@" "${primes[@]}" 0-9 9-3
}

counts env PLAIT_BACKEND=pthreads
counts env PLAIT_BACKEND=exec
if has_backend remote && command -v redis-server >/dev/null; then
    counts "$TOP_BUILDDIR/cli/plait" cluster -j 2 --load "$library" --
fi
