# shellcheck shell=bash
# A child that a callback forks leaves the job's connections to its parent.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
# shellcheck source=tests/api/job/forking.bash
. "$TOP_SRCDIR/tests/api/job/forking.bash"
unset PLAIT_PLUGIN_PATH
plait=$INSTALLED_BINDIR/plait
build_forking
start_server --loglevel warning
export PLAIT_BACKEND=remote

start "$plait" worker -j 2 -- ./forking
await has_workers 2
check_forking
