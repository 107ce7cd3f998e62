#!/bin/bash
# Checks the models with Spin, and that each fails without each of its safeguards.
# With MODEL_TWO_HELPERS=1 it also searches the model with two helpers to the end, which is slow.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v spin >/dev/null || skip "spin is not installed"

# use_model NAME OPTIMIZATION
use_model() {
    cat "$TOP_SRCDIR/tests/api/pool/$1.pml" >"$scratch/model.pml"
    spin -P"$CC -E -x c" -a model.pml
    $CC -O"$2" -w -DSAFETY -o pan pan.c
}

# expect OUTCOME SAFEGUARD HELPERS ROUNDS
expect() {
    local removed=0
    [ "$2" = none ] || removed=$(awk -v name="$2" '$1 == "#define" && $2 == name { print $3 }' model.pml)
    REMOVED=${removed:?no safeguard $2} HELPERS=$3 ROUNDS=$4 ./pan -n -w24 >report
    if ! grep -q "$1" report || grep -q 'too small\|out of memory' report; then
        echo "with $2 removed, expected \"$1\":"
        cat report
        exit 1
    fi
    echo "$2 removed, $3 helpers, $4 rounds: $1, $(awk '/states, stored/ { print $1 }' report) states"
}

use_model protocol 1
expect 'errors: 0' none 1 3
[ -z "${MODEL_TWO_HELPERS-}" ] || expect 'errors: 0' none 2 1
expect 'pan:1: assertion violated' PIN 1 3
for safeguard in LAST_LOOK SLEEP_CAS RECHECK PATIENCE; do
    expect 'pan:1: invalid end state' "$safeguard" 1 3
done
expect 'pan:1: invalid end state' HAND_ON 2 1
expect 'pan:1: invalid end state' HINT 1 3

use_model backlog 0
expect 'errors: 0' none 1 5
expect 'pan:1: invalid end state' FENCE 1 5
expect 'pan:1: invalid end state' RECHECK 1 5
expect 'pan:1: assertion violated' LOCK 1 5
expect 'pan:1: assertion violated' UNLIST 1 5
