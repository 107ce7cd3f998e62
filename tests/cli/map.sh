# shellcheck shell=bash disable=SC2016
# plait map, on this machine.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
# shellcheck source=tests/api/deal/output.bash
. "$TOP_SRCDIR/tests/api/deal/output.bash"
unset PLAIT_PLUGIN_PATH
plait=$INSTALLED_BINDIR/plait
check_map "$plait"

# Lines, and their places.
seq 300 | "$plait" map -j 4 -- echo | diff <(seq 300) -
expect_output "a.x aa" "$plait" map echo {}.x {}{} <<<a
expect_output $'<a\nb\r>\n<c>' "$plait" map -0 -- printf '<%s>\n' < <(printf 'a\nb\r\0c')
expect_output "" "$plait" map -- false </dev/null
expect_output "" "$plait" map -- sh -c cat < <(seq 3)
expect_failure 1 "holds a NUL byte" "$plait" map -- true < <(printf 'a\0b\n')
expect_failure 1 "longer than an argument" "$plait" map --keep-going -- echo \
    < <(head -c 1M /dev/zero | tr '\0' a && printf '\nnext\n') >got
expect_output next cat got

# Failures.
expect_failure 2 "needs a command" "$plait" map
expect_failure 2 "--timeout takes" "$plait" map --timeout soon -- true
expect_failure 2 "--retries takes" "$plait" map --retries -1 -- true
expect_failure 2 "workers" "$plait" map -j many -- true
expect_failure 1 "isolation" "$plait" map --backend pthreads -- true <<<a
expect_failure 1 'cannot run "./missing"' "$plait" map -- ./missing <<<a
expect_failure 1 "cannot read standard input" "$plait" map -- true </
expect_failure 1 'line 1 (\x1b[2J) failed' "$plait" map -- false <<<$'\e[2J'
expect_failure 1 "killed by signal 9" "$plait" map -- sh -c 'kill -KILL $$' <<<a
expect_failure 1 "line 2 (bad)" "$plait" map -j 1 -- "${map_command[@]}" < <(printf '%s\n' a bad c) >got
expect_output "<a> <bad>" xargs <got
expect_failure 1 "line 1 (a) timed out after 0.5 s" "$plait" map --timeout 0.5 -- \
    sh -c 'sleep 600 & echo $!; wait' <<<a >pid
await has_ended "$(<pid)"
expect_output $'try\ntry' "$plait" map --retries 1 -- sh -c 'echo try; ! mkdir "$0" 2>/dev/null' <<<once

# A dry run prints what a shell reads back.
printf '%s\0' "it's" $'\e\n\\\'' '' 'a b' plain >odd
"$plait" map -0 --dry-run -- printf '%s\0' <odd | bash >got
cmp odd got

# A journal skips what succeeded, but only for the same command.
seq 3 >lines
expect_failure 1 "line 2" "$plait" map --keep-going --journal 'a "journal"' -- \
    sh -c 'echo $0; test $0 != 2 -o -e mended' <lines >/dev/null
touch mended
expect_output 2 "$plait" map --backend exec --journal 'a "journal"' -- \
    sh -c 'echo $0; test $0 != 2 -o -e mended' <lines
expect_output "$(<lines)" "$plait" map --journal 'a "journal"' -- echo <lines
"$plait" map --progress -- true <lines 2>&1 | grep -q '^3/3' || fail "no progress"

# It answers before its input ends, and stops when its reader has gone.
mkfifo input
"$plait" map -- echo <input >early &
exec 3>input
echo first >&3
await grep -q first early
exec 3>&-
wait $!
expect_output y head -n 1 < <(yes | "$plait" map -- echo || touch ended.loud)
true < <(yes | "$plait" map -- true || touch ended.quiet)
await test -e ended.loud -a -e ended.quiet

# A signal ends the commands, and what they have started.
for signal in INT TERM; do
    rm -f pid
    env --default-signal=INT "$plait" map -- sh -c 'sleep 600 & echo $! >pid; wait' <<<a &
    await test -s pid
    kill -"$signal" $!
    expect_failure $((128 + $(kill -l "$signal"))) "" wait $!
    await has_ended "$(<pid)"
done
