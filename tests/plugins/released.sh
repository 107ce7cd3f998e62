#!/bin/bash
# What was built against the released headers still runs, and their constants and symbols stand.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"

# shellcheck source=tests/plugins/abi.bash
. "$here/abi.bash"
frozen=$here/frozen/include

diff <(sed -n 's/^ *\(plait_[a-z0-9_]*\);$/\1/p' "$TOP_SRCDIR/api/libplait.sym" | LC_ALL=C sort) \
    <(exported "$INSTALLED_LIBDIR/libplait.so") ||
    fail "api/libplait.sym (<) and the library (>) differ"

values "$frozen" >before
values "$INSTALLED_INCLUDEDIR" >now
grep -x 'PLAIT_EINVAL 1' before || fail "no constants were found"
! grep -vxFf now before || fail "these constants have changed"

build_program program "$frozen"
for backend in serial pthreads fork; do
    PLAIT_BACKEND=$backend ./program
done
build_templates "$frozen"
try_templates
