#!/bin/bash
# The shipped teams and the observer keep every promise.
# shellcheck source=tests/plugins/conform.bash
. "$TOP_SRCDIR/tests/plugins/conform.bash"

conform serial
conform pthreads --skip locks,holders
conform trace
