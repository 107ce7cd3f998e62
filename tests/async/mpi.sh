# shellcheck shell=bash
# The store and futures on MPI ranks.
# shellcheck source=tests/mpi/confine.sh
. "$TOP_SRCDIR/tests/mpi/confine.sh"
# shellcheck source=tests/async/afar.sh
. "$TOP_SRCDIR/tests/async/afar.sh"
check_afar launch 3
