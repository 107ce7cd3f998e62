# shellcheck shell=bash
# The store and futures on MPI ranks.
# shellcheck source=tests/support/mpi.sh
. "$TOP_SRCDIR/tests/support/mpi.sh"
# shellcheck source=tests/api/async/afar.sh
. "$TOP_SRCDIR/tests/api/async/afar.sh"
check_afar launch 3
