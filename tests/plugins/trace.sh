#!/bin/bash
# The trace observer: a whole timeline and a summary, across threads and forks.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"

[ -x /usr/bin/python3 ] || exit 77
build_program traced "$INSTALLED_INCLUDEDIR"
export PLAIT_WORKERS=3 PLAIT_PROGRESS=off

./traced quiet >out 2>&1
[ "$(ls)" = $'out\ntraced' ] || fail "a file was written with the observer off"
[ ! -s out ] || fail "something was printed with the observer off"

export PLAIT_OBSERVERS=trace
for backend in serial pthreads fork; do
    PLAIT_BACKEND=$backend PLAIT_TRACE_FILE=trace.json \
        expect 0 "\"threads\" on $backend: jobs 30, items 30" ./traced $'a"\\\n\e[m\xc2\x9b\xff\xc3\xa9%s'
    /usr/bin/python3 "$here/trace_test.py" trace.json $backend '"a\"\\\n\u001b[m\u009b\ufffd\u00e9%s"'
    grep -E 'utilisation (100|[0-9]{1,2})%, imbalance [1-3]\.[0-9]{2}$' out
    grep -E 'slow chunk: [0-9.]+ ms, items [0-9]+ to [0-9]+, worker [0-2]$' out
    ! grep $'\e' out || fail "a label reached the terminal unescaped"
done

PLAIT_TRACE_SUMMARY=false ./traced "$(printf 'x%.0s' {1..5000})" >out 2>&1 &
wait $!
[ ! -s out ] || fail "the summary was printed though it is off"
/usr/bin/python3 -m json.tool "plait-trace-$!.json" >/dev/null

echo precious >notes
PLAIT_TRACE_FILE=notes expect 0 'holds something other than a trace' ./traced label
[ "$(cat notes)" = precious ] || fail "a file was overwritten"
PLAIT_TRACE_FILE=absent/trace.json expect 0 'No such file or directory' ./traced label

# A file that cannot grow stays whole.
(
    trap '' XFSZ
    ulimit -f 8
    PLAIT_LOCK_LOCAL=pthreads PLAIT_TRACE_FILE=full.json expect 0 'File too large' ./traced label
)
/usr/bin/python3 -m json.tool full.json >/dev/null
