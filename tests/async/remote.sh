# shellcheck shell=bash
# The store and futures on remote workers.
# shellcheck source=tests/remote/server.sh
. "$TOP_SRCDIR/tests/remote/server.sh"
# shellcheck source=tests/async/afar.sh
. "$TOP_SRCDIR/tests/async/afar.sh"
check_afar "$plait" cluster -j 2 --
