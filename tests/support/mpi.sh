# shellcheck shell=bash
# Sourced first by the tests that use mpirun. Open MPI's runtime listens on every interface, whatever
# its settings, so the test starts again in a network namespace that has only loopback.
PATH=$PATH:/usr/sbin:/sbin
if [[ ${1-} != --confined ]]; then
    if ! mpirun --version 2>&1 | grep -q 'Open MPI\|OpenRTE'; then
        echo "skipped: these tests need Open MPI's mpirun"
        exit 77
    fi
    confine=(unshare --net)
    [[ $EUID = 0 ]] || confine+=(--user --map-current-user --keep-caps)
    if ! "${confine[@]}" ip link set lo up; then
        echo "skipped: this user cannot make a network namespace"
        exit 77
    fi
    exec "${confine[@]}" bash "$0" --confined "$@"
fi

# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
shift
ip link set lo up

export PLAIT_BACKEND=mpi TMPDIR=$scratch HOME=$scratch
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_plm=isolated
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo
export OMPI_MCA_btl_vader_single_copy_mechanism=none OMPI_MCA_btl_vader_backing_directory=$scratch
export OMPI_MCA_odls_base_sigkill_timeout=0 HWLOC_COMPONENTS=-gl,-opencl
export LSAN_OPTIONS=detect_leaks=0
MPIRUN=(mpirun --oversubscribe --bind-to none --timeout 240)

# launch RANKS COMMAND...
launch() {
    "${MPIRUN[@]}" -n "$@"
}

# Telling our leaks from Open MPI's takes a slow unwinder, so only some launches look for them.
launch_checking_leaks() {
    local known=suppressions=$TOP_SRCDIR/tests/support/mpi-leaks.supp:print_suppressions=0
    LSAN_OPTIONS=$known:fast_unwind_on_malloc=0 launch "$@"
}
