#!/bin/bash
# Runs a contestant on rank 0 and two workers, confined as the tests are.
# shellcheck source=tests/backends/mpi/confine.sh
. "$TOP_SRCDIR/tests/backends/mpi/confine.sh"
has_backend mpi || skip "the mpi backend was not built"
launch 3 "$@"
