# shellcheck shell=bash
# Sourced by the tests of afar.c.

# check_afar LAUNCHER...: each worker makes its object once for all jobs, and destroys it at its end.
check_afar() {
    "$@" "$TOP_BUILDDIR/tests/api/async/afar" "$PWD/objects"
    sed -n 's/^made //p' objects | sort >made
    [[ -s made && -z $(uniq -d made) ]] || fail "not once in each worker: $(<objects)"
    sed -n 's/^destroyed //p' objects | sort | cmp - made || fail "not all destroyed: $(<objects)"
}
