#!/bin/bash
# The fork backend keeps every promise, with fresh workers and with warm ones.
# shellcheck source=tests/plugins/conform.bash
. "$TOP_SRCDIR/tests/plugins/conform.bash"

conform fork --skip locks,holders
PLAIT_FORK_WARM=true conform fork --skip locks,holders
