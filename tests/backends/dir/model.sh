#!/bin/bash
# Checks protocol.pml with Spin, and that it fails without each of its safeguards.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v spin >/dev/null || skip "spin is not installed"

cp "$TOP_SRCDIR/tests/backends/dir/protocol.pml" "$scratch"
spin -P"$CC -E -x c" -a protocol.pml
$CC -O1 -w -DSAFETY -o pan pan.c

# expect OUTCOME SAFEGUARD CONTENDERS FAULTS THEANO_ROUNDS
expect() {
    local removed=0
    [ "$2" = none ] || removed=$(awk -v name="$2" '$1 == "#define" && $2 == name { print $3 }' protocol.pml)
    REMOVED=${removed:?no safeguard $2} CONTENDERS=$3 FAULTS=$4 THEANO_ROUNDS=$5 ./pan -n -w22 >report
    if ! grep -q "$1" report || grep -q 'too small\|out of memory' report; then
        echo "with $2 removed, expected \"$1\":"
        cat report
        exit 1
    fi
    echo "$2 removed, $3 contenders, $4 faults, $5 rounds of Theano: $1," \
        "$(awk '/states, stored/ { print $1 }' report) states"
}

expect 'errors: 0' none 2 3 0
expect 'errors: 0' none 3 1 0
expect 'errors: 0' none 2 1 2
for safeguard in SWAP PATIENCE BEAT SWEEP WORK_FIRST FENCE; do
    expect 'assertion violated' "$safeguard" 2 3 0
done
expect 'invalid end state' NONCE 2 3 0
expect 'assertion violated' MKDIR 2 1 2
expect 'assertion violated' PUT_BACK 2 1 2
