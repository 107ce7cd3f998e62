#!/bin/bash
# So do the teams on others' runtimes, which ThreadSanitizer cannot see into.
# shellcheck source=tests/plugins/conform.bash
. "$TOP_SRCDIR/tests/plugins/conform.bash"

conform openmp
conform tbb
