#!/bin/bash
# The shipped locks that need no server keep every promise.
# shellcheck source=tests/plugins/conform.bash
. "$TOP_SRCDIR/tests/plugins/conform.bash"

for backend in pthreads fork flock dir; do
    conform "$backend" --filter locks,holders --skip locks/many-names
    # ThreadSanitizer's check of lock order aborts in a thread that holds more than 64 mutexes.
    TSAN_OPTIONS="${TSAN_OPTIONS-} detect_deadlocks=0" conform "$backend" --filter locks/many-names
done
