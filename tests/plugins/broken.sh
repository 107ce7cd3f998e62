#!/bin/bash
# The suite can fail: for each duty, a plugin that breaks only that one is caught by the check that
# the manual names. The list is in broken/faults.
# shellcheck source=tests/support/plugins.sh
. "$TOP_SRCDIR/tests/support/plugins.sh"
ulimit -c 0

mkdir sound linked
ln -s "$INSTALLED_LIBDIR"/plait/plait-{dir,trace}.so sound
manual_block transports.md >spawn.c
for source in "$TOP_SRCDIR"/plugins/templates/*.c spawn.c "$here/inline.c"; do
    start build_plugin "sound/plait-$(basename "$source" .c).so" "$source"
done
start build_plugin broken.so "$here"/broken/*.c -ldl
start build_plugin linked/plait-example.so "$TOP_SRCDIR/plugins/templates/team.c" \
    -Wl,--no-as-needed -L"$INSTALLED_LIBDIR" -lplait
wait "${started[@]}"
for name in example spawn dir trace inline; do
    mkdir "$name"
    ln -s ../broken.so "$name/plait-$name.so"
done

# check SOUND FAULT OPTION...
check() {
    local file=$1/plait-$1.so
    case $1 in
    team | transport | lock | launcher) file=example/plait-example.so ;;
    linked) file=linked/plait-example.so ;;
    esac
    SOUND=$PWD/sound/plait-$1.so FAULT=$2 plait check "${@:3}" "$file"
}

# caught SOUND FAULT CHECK WORDS. A slow one gets more time only if the machine was too slow for it.
caught() {
    local said seconds limits=(120)
    [[ $4 != slow\ * ]] || limits=(0.3 2 20)
    # A sanitizer has a heap of its own, which the suite cannot measure.
    ! { is_sanitized && [[ $3 = leaks/@(memory|workers) ]]; } || return 0
    for seconds in "${limits[@]}"; do
        said=$(check "$1" "$2" --tap --filter "$3" --timeout "$seconds" 2>&1) && continue
        if grep -qx "not ok [12] - $3" <<<"$said" && grep -qF -- "${4#slow }" <<<"$said"; then
            return
        fi
    done
    fail "$3 did not say \"${4#slow }\" of $1, which $2: $said"
}

# Without its fault, each plugin passes the checks that catch it.
passes() {
    local checks said
    checks=$(awk -v sound="$1" '$1 == sound { print $3 }' faults | sort -u | paste -sd,)
    said=$(check "$1" none --timeout 120 --filter "$checks") || fail "$1 is not sound: $said"
}

grep '^[a-z]' "$here/broken/faults" >faults
started=()
while read -r sound; do
    start passes "$sound"
done < <(cut -d' ' -f1 faults | sort -u | grep -vx linked)
catch_share() {
    awk -v share="$1" 'NR % 6 == share' faults | while read -r sound fault name words; do
        caught "$sound" "$fault" "$name" "$words" </dev/null
    done
}
for share in 0 1 2 3 4 5; do
    start catch_share "$share"
done
for job in "${started[@]}"; do
    wait "$job"
done

# Each check that the manual sets beside a duty is seen to fail.
# shellcheck disable=SC2016
grep '^|' "$TOP_SRCDIR/docs/plugins.md" | grep -o '`[a-z]*/[a-z-]*`' | tr -d '`' |
    grep -v '^\(plugins\|backends\)/' | sort -u >named
[ "$(wc -l <named)" -ge 30 ] || fail "the manual's checks were not found"
expect_output '' comm -23 named <(awk '{ print $3 }' faults | sort -u)

expect 1 'FAIL  isolation/crash' check transport lacks-isolation --filter map/in-place,isolation/crash
grep -q '^ok    map/in-place' out || fail "a fault in isolation failed a plain map"
expect 1 '1 passed, 1 failed' check team exits --fail-fast

# An interrupted run leaves no process and no file.
mkdir tmp
mkfifo started
TMPDIR=$PWD/tmp SOUND=$PWD/sound/plait-team.so FAULT=hangs plait check --filter map/order \
    example/plait-example.so --launcher "sh -c 'echo \$\$ >started; exec \"\$@\"' sh" >out &
read -r check <started
kill -TERM $!
status=0
wait $! || status=$?
[ "$status" = 143 ] || fail "SIGTERM gave $status"
! kill -0 "$check" 2>/dev/null || fail "the check's process outlived the run"
rmdir tmp
