# shellcheck shell=bash
# Sourced by the tests of backends whose workers are started apart from the caller.

# check_examples LAUNCHER...: under the launcher, the examples give what they give on serial.
check_examples() {
    local wc=$TOP_BUILDDIR/examples/wc/wc pgzip=$TOP_BUILDDIR/examples/pgzip/pgzip
    cp -R "$TOP_SRCDIR/api/include" tree
    chmod -R u+w tree
    seq 400000 >tree/long

    expect_output "$(PLAIT_BACKEND=serial "$wc" tree)" "$@" "$wc" tree
    if [[ -x $pgzip ]]; then
        "$@" "$pgzip" tree/long >long.gz || fail "pgzip ended with status $?"
        PLAIT_BACKEND=serial "$pgzip" tree/long | cmp - long.gz || fail "pgzip differs from serial"
    fi
}
