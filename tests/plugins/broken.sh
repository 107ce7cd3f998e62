#!/bin/bash
# The suite can fail: each broken backend is caught by the check that is meant for its fault.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"

build_templates "$INSTALLED_INCLUDEDIR" "$here/broken.c"

# caught KIND FAULT CHECK TEXT [SECONDS]: the check passes without the fault, and fails with it.
# One that must run out of time is given little, and more only if the machine was too slow to start.
caught() {
    local run=(plait check --tap --filter "$3" "$1/plait-example.so") seconds
    expect 0 "ok 2 - $3" "${run[@]}" --timeout 120
    for seconds in "${5:-120}" 20; do
        FAULT=$2 "${run[@]}" --timeout "$seconds" >out && fail "$3 missed: $2"
        if grep -qxF "not ok 2 - $3" out && grep -qF -- "$4" out; then
            return
        fi
    done
    cat out
    fail "$3 did not say \"$4\" of: $2"
}

caught transport drops-a-chunk map/each-once 'it hung' 0.5
caught transport returns-early cancel/stuck 'an item still runs after its job has returned'
caught transport corrupts map/sizes 'the results differ'
caught transport lacks-isolation isolation/exit 'the calling process exited'
caught team hangs map/order 'it hung' 0.5
caught team quits map/order 'the calling process exited with 0'
caught team works-alone workers/concurrent 'no other item ran at the same time' 1
caught team leaks leaks/descriptors 'rounds took /proc/self/fd from' 1
caught team leaks manners/exec 'would survive an exec'
caught lock grants-twice locks/busy 'a held lock was granted again'
caught lock repeats-tokens locks/tokens 'token 1 came after 1'
caught lock overstates-extent holders/unrelated 'another program'

FAULT=lacks-isolation expect 1 'FAIL  isolation/crash' \
    plait check --filter map/in-place,isolation/crash transport/plait-example.so
grep -q '^ok    map/in-place' out || fail "a fault in isolation failed a plain map"

FAULT=is-empty expect 1 'it provides no team' plait check team/plait-example.so
FAULT=quits expect 1 '1 passed, 1 failed' plait check --fail-fast team/plait-example.so

# An interrupted run leaves no process and no file.
mkdir tmp
mkfifo started
TMPDIR=$PWD/tmp FAULT=hangs plait check --filter map/order team/plait-example.so \
    --launcher "sh -c 'echo \$\$ >started; exec \"\$@\"' sh" >out &
read -r check <started
kill -TERM $!
status=0
wait $! || status=$?
[ "$status" = 143 ] || fail "SIGTERM gave $status"
! kill -0 "$check" 2>/dev/null || fail "the check's process outlived the run"
rmdir tmp
