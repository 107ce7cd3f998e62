# shellcheck shell=bash
# Python loads the installed library, and maps a function of its own.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
python=$(PATH=/usr/bin:$PATH command -v python3) || skip "no python3"
! is_sanitized || skip "Python cannot load a library that needs a sanitizer's runtime"

# Not on fork: a child cannot run Python unless the interpreter itself made the fork.
for backend in $(local_backends | grep -v fork); do
    expect_output 'True item 2 returned 7' env PLAIT_BACKEND="$backend" PLAIT_WORKERS=3 \
        "$python" "$TOP_SRCDIR/tests/packaging/squares.py" "$INSTALLED_LIBDIR/libplait.so.1"
done
