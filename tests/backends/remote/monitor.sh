# shellcheck shell=bash
# A worker's monitor: its descriptors, and how it kills its executor.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
refuse=$TOP_BUILDDIR/tests/support/refuse
start_server --loglevel warning
export PLAIT_BACKEND=remote
PLAIT_BACKEND=serial "$sample" 1 >expected

# has_executor: sets $executor to the child of $worker.
has_executor() {
    executor=$(grep -ls "^PPid:.$worker\$" /proc/[0-9]*/status | cut -d/ -f3) || true
    [[ -n $executor ]]
}

# What the program prints to a closed stream must not reach a pipe or a socket of ours.
serve_without_streams() {
    PLAIT_SERVE=start exec "$sample" <&- >&- 2>&-
}
start serve_without_streams
worker=$!
"$sample" 1 | diff expected -
await has_executor
for fd in /proc/{"$worker","$executor"}/fd/{0,1,2}; do
    [[ ! -L $fd ]] || fail "$fd is $(readlink "$fd")"
done
kill "$worker"
wait "$worker"

# An item whose caller is gone is stopped. With kill(2) refused, only a pidfd can do that.
"$refuse" EPERM kill true || skip "seccomp filters cannot be set here"
refusals=("ENOSYS recent" "EPERM recent")
! python3 -c 'import os; os.pidfd_open(os.getpid())' 2>/dev/null || refusals+=("EPERM kill")
for refusal in "${refusals[@]}"; do
    read -ra words <<<"$refusal"
    rm -rf gates && mkdir gates
    start env PLAIT_SERVE=start PLAIT_REMOTE_LEASE=500ms "$refuse" "${words[@]}" "$sample"
    worker=$!
    start env PLAIT_REMOTE_LEASE=500ms PLAIT_REMOTE_EXPIRY=1s "$sample" 1 "$scratch/gates"
    caller=$!
    await test -e gates/at.0.here
    await has_executor
    kill -KILL "$caller"
    await has_ended "$executor"
    touch gates/go.0
    "$sample" 1 | diff expected -
    kill "$worker"
    wait "$worker"
done
