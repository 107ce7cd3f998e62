# shellcheck shell=bash
# plait.hpp, as it is installed.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v "${CXX%% *}" >/dev/null || skip "no C++ compiler"

compile_cxx -o program "$TOP_SRCDIR/tests/api/cxx/program.cpp"
export PLAIT_WORKERS=2
for pair in serial:threads pthreads:threads fork:forks exec:tasks; do
    PLAIT_BACKEND=${pair%:*} ./program "${pair#*:}" || fail "on ${pair%:*}"
done

printf '%s\n' '#include <plait.hpp>' 'static const char *name(int) { return ""; }' \
    'PLAIT_CXX_TASK(name);' >pointer.cpp
expect_failure 1 "types must be plain" compile_cxx -o pointer pointer.cpp
