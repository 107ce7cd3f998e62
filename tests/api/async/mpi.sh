# shellcheck shell=bash
# The store and futures on MPI ranks.
# shellcheck source=tests/backends/mpi/confine.sh
. "$TOP_SRCDIR/tests/backends/mpi/confine.sh"
# shellcheck source=tests/api/async/afar.sh
. "$TOP_SRCDIR/tests/api/async/afar.sh"
check_afar launch 3
