#!/bin/bash
# Runs a contestant on rank 0 and two workers, confined as the tests are.
# shellcheck source=tests/support/mpi.sh
. "$TOP_SRCDIR/tests/support/mpi.sh"
has_backend mpi || skip "the mpi backend was not built"
launch 3 "$@"
