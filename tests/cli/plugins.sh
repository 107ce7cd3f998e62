#!/bin/bash
# The options of `plait check` and `plait new`; and each template passes as generated.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"

for kind in team transport lock; do
    expect 0 "make -C my-$kind check" plait new "my-$kind" --kind "$kind"
    [ "$(wc -l <"my-$kind/my-$kind.c")" -lt 100 ] || fail "the $kind template has grown too long"
    make -C "my-$kind" CFLAGS="$CFLAGS -Wall -Wextra -Wconversion -Werror"
    plait check --timeout 120 --fail-fast "my-$kind/plait-my-$kind.so"
done
make -C my-team install DESTDIR="$PWD/stage"
test -f "stage$(pkg-config --variable=plugindir plait)/plait-my-team.so"

echo mine >my-team/my-team.c
expect 1 'exists already' plait new my-team
[ "$(cat my-team/my-team.c)" = mine ] || fail "a file was overwritten"
for name in ../up Upper 'a b' '' 9lives "$(printf 'x%.0s' {1..99})"; do
    expect 2 'cannot name a plugin' plait new "$name"
done
expect 2 'team, launcher, transport or lock' plait new fine --kind pool
expect 2 'needs a value' plait new fine --kind
expect 2 'one name' plait new
test ! -e fine

expect 0 'holders/killed' plait check --list
expect 0 '1..3' plait check --tap --filter 'reduce,map/se*' --skip reduce/identical,reduce/errors serial
printf '%s\n' 'ok 1 - plugin/load' 'ok 2 - map/seeds' 'ok 3 - reduce/neighbours' 1..3 |
    diff - <(grep -v '^#' out)
before=$(ls)
expect 0 '6 passed' plait check --filter observer trace
[ "$(ls)" = "$before" ] || fail "checking an observer left files behind"
expect 0 'PASS map/in-place' plait check --run map/in-place serial
expect 0 '2 passed' plait check --filter map/in-place --launcher 'env A=b' serial
expect 1 'exited with 1' plait check --filter map/in-place --launcher false serial
expect 1 'exited with 0' plait check --filter map/in-place --launcher true serial
expect 1 'none of the chosen checks applies' plait check --filter isolation serial
expect 1 'not found' plait check absent
expect 1 'cannot read' plait check ./plait-absent.so
TMPDIR=/nonexistent expect 1 'set TMPDIR' plait check serial
expect 2 'plait-NAME.so' plait check my-team/Makefile
expect 2 'no check matches "mop"' plait check --filter map,mop serial
expect 2 'takes seconds' plait check --timeout nan serial
expect 2 'unknown option' plait check --quick serial
expect 2 'name one plugin' plait check
