# shellcheck shell=bash
# glibc's list of stacks is edited only on tested releases, and plait check says when it is not.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
getconf GNU_LIBC_VERSION >/dev/null 2>&1 || skip "this C library is not glibc"
! is_sanitized || skip "a sanitizer's library must be loaded first"
check=("$TOP_BUILDDIR/cli/plait" check --filter isolation/stacks fork)

release=$(getconf GNU_LIBC_VERSION)
if grep -qF "\"${release#glibc }\"" "$TOP_SRCDIR/api/keeper/stacks.c"; then
    "${check[@]}" >report
    grep -q '^ok  *isolation/stacks' report || fail "on $release: $(<report)"
fi

echo 'const char *gnu_get_libc_version(void) { return "2.999"; }' >future.c
read -ra compiler <<<"${CC:-cc}"
"${compiler[@]}" -shared -fPIC -o future.so future.c
LD_PRELOAD=$scratch/future.so "${check[@]}" >report
grep -q '^skip  *isolation/stacks.* is off' report || fail "on an untested release: $(<report)"
