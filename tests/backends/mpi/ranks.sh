#!/bin/bash
# The mpi backend under a real mpirun: jobs, the ways to end, and the ways to start it wrongly.
# HUGE_REPLY=1 also has a message past 2 GiB come back, which takes some 10 GiB of memory.
# shellcheck source=tests/support/mpi.sh
. "$TOP_SRCDIR/tests/support/mpi.sh"
ranks=$TOP_BUILDDIR/tests/backends/mpi/ranks

launch_checking_leaks 4 "$ranks" jobs
OMPI_MCA_btl=self,tcp launch 4 "$ranks" jobs
if [[ $(awk '/^MemAvailable/ { print int($2 / 1048576) }' /proc/meminfo) -ge 6 ]] && ! is_sanitized; then
    launch 2 "$ranks" huge
else
    echo "not run: the message past 2 GiB needs 6 GiB of free memory and no sanitizer"
fi

# Every rank comes back from plait_serve, however rank 0 ends.
served() {
    launch "$@" >out
    expect_output $(($1 - 1)) grep -c '^served: 0$' out
}
served 8 "$ranks" no-jobs
served 3 "$ranks" exit-during-job
expect_failure 3 "" launch 3 "$ranks" exit-early
expect_failure 137 "signal 9" launch 3 "$ranks" item-crashes
expect_failure 1 "an item may not call exit" launch 3 "$ranks" item-exits

served 3 "$ranks" own-multiple
served 3 "$ranks" own-funneled
expect_failure 3 "" launch 2 "$ranks" own-exit
expect_failure 1 "ask MPI_Init_thread for MPI_THREAD_FUNNELED" launch 2 "$ranks" own-single

expect_failure 1 "found no MPI launcher" "$ranks" one-job
expect_failure 1 "only one rank" env PMI_ID=0 PMI_SIZE=1 "$ranks" one-job
expect_failure 1 "only one rank" env SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 "$ranks" one-job
expect_failure 1 "only one rank" launch 1 "$ranks" one-job
expect_failure 1 'begin main with "if (plait_is_worker())' launch 2 "$ranks" never-asks
expect_failure 1 "runs the program instead of serving" launch 3 "$ranks" workers-map
expect_failure 1 "ended without serving" launch 3 "$ranks" workers-leave

# A timeout this short can also end the start itself, on a loaded machine.
export PLAIT_MPI_TIMEOUT=1s
expect_failure 1 "within 1 s (mpi.timeout)" launch 2 "$ranks" workers-hang
expect_failure 1 "ending the run in MPI_Finalize: " launch 2 "$ranks" own-hang
# Not as "mpirun A : B", on which Debian 13's mpirun crashes.
# shellcheck disable=SC2016
expect_failure 1 "not every rank called plait_is_worker" \
    launch 2 sh -c '[ "$OMPI_COMM_WORLD_RANK" != 0 ] || exec "$0" one-job; exec sleep 600' "$ranks"
