# shellcheck shell=bash disable=SC2034
# script.sh, and a private Redis server.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v redis-server >/dev/null || skip "redis-server is not in PATH"
plait=$TOP_BUILDDIR/cli/plait
sample=$TOP_BUILDDIR/tests/backends/remote/sample
mkdir tmp
export TMPDIR=$scratch/tmp

# Starts a server on a socket in the scratch directory, for whatever runs from now on.
start_server() {
    export PLAIT_REMOTE_URL=unix://$scratch/socket PLAIT_REMOTE_NEW_SERVER=true
    start redis-server --port 0 --unixsocket "$scratch/socket" --save '' "$@" >/dev/null
    await test -S socket
}

# Prints the process ids of the workers that the server knows.
worker_pids() {
    "$plait" status --json | sed -nE 's/.*"pid": ([0-9]+).*/\1/p'
}

has_workers() {
    [[ $(worker_pids 2>/dev/null | wc -l) = "$1" ]]
}
