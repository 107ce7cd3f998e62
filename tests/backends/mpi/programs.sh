#!/bin/bash
# The examples give serial's answers on mpi, and part of the conformance suite passes there.
# CHECKS='*' runs all of the suite, which takes a launch for each check.
# shellcheck source=tests/support/mpi.sh
. "$TOP_SRCDIR/tests/support/mpi.sh"

same_as_serial() {
    local example=$TOP_BUILDDIR/examples/$1/$1
    if [[ ! -x $example ]]; then
        echo "not run: $1 was not built"
        return
    fi
    PLAIT_BACKEND=serial "$example" "${@:2}" >expected
    launch 3 "$example" "${@:2}" >got
    [[ -s expected ]] || fail "$1 printed nothing"
    cmp expected got
}

seq 1000000 >numbers
echo "{\"numbers\": [$(seq -s, 1000 1500)], \"more\": {\"one\": 600851475143}}" >numbers.json
same_as_serial wc numbers "$TOP_SRCDIR/api"
same_as_serial pgzip -f -1 numbers
same_as_serial jsonmap factor numbers.json

"$TOP_BUILDDIR/cli/plait" check --launcher "${MPIRUN[*]} -n 3" --timeout "${CHECK_SECONDS:-200}" \
    --filter "${CHECKS:-stream/bytes,reduce/identical,errors/trace,nest/lock,surroundings/carried}" mpi
