#!/bin/bash
# The survive example answers the good rows, and says where each bad one went wrong.
set -u
survive=$TOP_BUILDDIR/examples/survive/survive
ulimit -c 0

# expect STATUS PATTERN...: the last run ended so, and its report has a line for each pattern.
expect() {
    [ "$status" = "$1" ] || { echo "exit status $status, not $1: $report"; exit 1; }
    shift
    for pattern; do
        grep -Eq -- "$pattern" <<<"$report" || { echo "no '$pattern' in: $report"; exit 1; }
    done
}

run() {
    report=$(env "$@" 2>&1)
    status=$?
}

for warm in false true; do
    run PLAIT_FORK_WARM=$warm "$survive"
    expect 1 '^row 0: 111 steps$' '^row 3: 261 steps$' '^row 6: 350 steps$' \
        '^row 2: .*SIGSEGV' '^    at split_row \(' '^row 4: .*timed out' '^    at count_steps \(' \
        '^row 5: .*"many" is not a number' '^4 of 7 rows'
done

run "$survive" one,1 two,2
expect 0 '^row 1: 1 steps$' '^2 of 2 rows'

run PLAIT_BACKEND=pthreads "$survive"
expect 2 '^survive: .*isolat'
