#!/bin/bash
# The shipped locks that need no server keep every promise.
# shellcheck source=tests/plugins/conform.bash
. "$TOP_SRCDIR/tests/plugins/conform.bash"

for backend in pthreads fork flock dir; do
    conform "$backend" --filter locks,holders
done
