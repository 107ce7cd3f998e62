# shellcheck shell=bash
# ssh.sh, and the means to run sample.c and to watch its processes.
# shellcheck source=tests/support/ssh.sh
. "$TOP_SRCDIR/tests/support/ssh.sh"
export PLAIT_LOG=warning
# shellcheck disable=SC2034
ash=127.0.0.2 birch=127.0.0.3

# build_sample OUTPUT FLAG...
build_sample() {
    compile -O0 -I"$INSTALLED_INCLUDEDIR" -o "$@" "$TOP_SRCDIR/tests/backends/ssh/sample.c" \
        -L"$INSTALLED_LIBDIR" -lplait -Wl,-rpath,"$INSTALLED_LIBDIR"
}
build_sample sample

# workers ADDRESS: the process ids of those that have run an item there.
workers() {
    find seen -name "$1.*" | sed 's/.*\.//'
}

has_workers() {
    [[ $(workers "$1" | wc -l) -ge $2 ]]
}

# begin MODE [WORKERS]: starts $caller, and waits until each host has that many at work.
begin() {
    rm -rf seen go
    mkdir seen
    ./sample "$1" 2>said &
    caller=$!
    await is_at_work "${2:-1}"
}

is_at_work() {
    ! has_ended "$caller" || fail "the caller ended: $(<said)"
    has_workers "$ash" "$1" && has_workers "$birch" "$1"
}

finish() {
    touch go
    wait "$caller" || fail "$*: $(<said)"
}

# living NAME: the ids of this test's processes of that name. No others are in its namespace.
living() {
    awk -v name="($1)" '$2 == name && $3 != "Z" { print $1 }' < <(cat /proc/[0-9]*/stat 2>/dev/null)
}

nothing_is_left() {
    [[ -z $(living sample)$(living ssh) ]]
}
