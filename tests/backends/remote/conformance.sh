# shellcheck shell=bash
# The backend passes the conformance suite, and its lock the stress test.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
ulimit -c 0

start_server --loglevel warning
start env PLAIT_LOCK_CLUSTER=remote PLAIT_LOCK_LEASE=200ms "$TOP_BUILDDIR/tests/api/lock/stress" cluster
stress=$!
"$plait" cluster -j 3 -- "$plait" check remote
wait "$stress" || fail "the lock failed the stress test"
