# shellcheck shell=bash
# Each call that a kernel may lack, or a container refuse, has a fallback or gives a clear error.
# Those for child processes are in tests/backends/fork/kernels.sh.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
refuse=$TOP_BUILDDIR/tests/support/refuse
plait=$TOP_BUILDDIR/cli/plait
"$refuse" EPERM kill true || skip "seccomp filters cannot be set here"
expect_failure 1 'not permitted' "$refuse" EPERM sched_setaffinity taskset 1 true

calls=recent,membarrier,getrandom,memfd_create,statx,sched_setaffinity
# The sanitizers' runtimes need these themselves.
is_sanitized || calls+=,madvise,sched_getaffinity

for error in ENOSYS EPERM; do
    # passes BACKEND CHECKS
    passes() {
        "$refuse" "$error" "$calls" "$plait" check --filter "$2" "$1" || fail "$error: $1"
    }
    passes pthreads map,workers/concurrent
    passes fork map/sizes,map/bytes,isolation/crash
    passes flock holders/processes
    passes dir holders/processes,holders/killed

    calls=timer_create passes fork isolation/crash,isolation/exit
    "$refuse" "$error" timer_create "$plait" check --filter isolation/timeout fork >report &&
        fail "$error: a timeout without timers"
    grep -q "cannot set a timer for an item's timeout" report || fail "$(<report)"
done
