#!/bin/bash
# Rebuilt programs, the sample of format 1, and `plait journal`.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
here=$TOP_SRCDIR/tests/api/journal
plait=$TOP_BUILDDIR/cli/plait
libraries=$TOP_BUILDDIR/api/.libs

build() {
    compile -I"$TOP_SRCDIR/api/include" -o "$1" "$here/program.c" "${@:2}" -L"$libraries" -lplait \
        -Wl,-rpath,"$libraries"
}
build double
build triple -DFACTOR=3

# expect_run OUTPUT WARNINGS COMMAND...
expect_run() {
    expect_output "$1" "${@:3}" 2>said || fail "$(<said)"
    [[ $(grep -c 'warning: the program was rebuilt.*any_build=true' said) = "$2" &&
        $(wc -l <said) = "$2" ]] || fail "it said: $(<said)"
}

export PLAIT_JOURNAL=j
expect_run 'j jo jou 3 5 7 9, sum 24, ran 11' 0 ./double
expect_run 'j! jo! jou! 3 5 7 9, sum 24, ran 0' 0 ./double
expect_run 'j! jo! jou! 3 5 7 9, sum 24, ran 0' 0 env PLAIT_ANY_BUILD=true ./triple
expect_run 'j jo jou 4 7 10 13, sum 34, ran 11' 1 ./triple
expect_run 'j! jo! jou! 4 7 10 13, sum 34, ran 0' 0 ./triple
# A build's own results come first.
expect_run 'j! jo! jou! 3 5 7 9, sum 24, ran 0' 0 env PLAIT_ANY_BUILD=true ./double

mkdir old
cat "$here/format-1.journal" >old/sample.journal
# Its floating-point mode is that of x86-64.
if [[ $(uname -m) = x86_64 ]]; then
    expect_run 'j! jo! jou! 3 5 7 9, sum 24, ran 0' 0 \
        env PLAIT_JOURNAL=old PLAIT_ANY_BUILD=true ./triple
fi

"$plait" journal old >shown
grep -qx 'scale (map): 4 items recorded of 4' shown
grep -qx 'scale (stream): 3 items recorded, 3 delivered' shown
grep -qF 'a "map"\x1b' shown
[[ $("$plait" journal | grep -c '^scale') = 6 ]] || fail "each build has its own three jobs"
printf torn >>old/sample.journal
"$plait" journal old | grep -q '^4 bytes are torn'
if command -v python3 >/dev/null; then
    "$plait" journal --json old | python3 -c '
import json, sys
shown = json.load(sys.stdin)
assert shown["damaged_bytes"] == 4
assert [(job["kind"], job["label"], job["seed"], job["count"], job["recorded"], job["delivered"])
        for job in shown["jobs"]] == [("map", "a \"map\"\033", "5", 4, 4, 0),
                                      ("reduce", None, "5", 4, 4, 0),
                                      ("stream", None, "5", None, 3, 3)], shown'
fi

mkdir empty
expect_output 'No job is recorded.' "$plait" journal empty
expect_failure 1 'cannot read the journal "missing"' "$plait" journal missing
expect_failure 2 'name a directory' env -u PLAIT_JOURNAL "$plait" journal
echo 'plait-journal 2' >old/next.journal
expect_failure 1 'newer format' "$plait" journal --json old
