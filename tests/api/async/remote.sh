# shellcheck shell=bash
# The store and futures on remote workers.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
# shellcheck source=tests/api/async/afar.sh
. "$TOP_SRCDIR/tests/api/async/afar.sh"
command -v redis-server >/dev/null || skip "redis-server is not in PATH"
check_afar "$TOP_BUILDDIR/cli/plait" cluster -j 2 --
