# shellcheck shell=bash
# Workers, connections and the caller end at random moments. ROUNDS says how often, and SEED when.
# shellcheck source=tests/backends/ssh/sample.bash
. "$TOP_SRCDIR/tests/backends/ssh/sample.bash"
RANDOM=${SEED:=$SRANDOM}
echo "SEED=$SEED"

pause() {
    sleep "0.0$((RANDOM % 10))$((RANDOM % 10))"
}

parent() {
    awk '$1 == "PPid:" { print $2 }' "/proc/$1/status"
}

# above NAME: the nearest process above a worker on ash whose name starts so.
above() {
    local process
    process=$(parent "$(workers $ash | head -n 1)")
    until [[ $(<"/proc/$process/comm") = "$1"* ]]; do
        process=$(parent "$process")
    done
    echo "$process"
}

client_of_ash() {
    local process
    for process in $(living ssh); do
        ! grep -zqx ash "/proc/$process/cmdline" || echo "$process"
    done
}

have_ended() {
    local process
    for process; do
        has_ended "$process" || return 1
    done
}

# drops COMMAND...: ash is lost when the process that the command names is killed.
drops() {
    local -a there
    begin long 2
    pause
    mapfile -t there < <(workers $ash)
    kill -KILL "$("$@")"
    await grep -q 'warning.*ash' said
    await have_ended "${there[@]}"
    finish "$*"
}

for ((round = 0; round < ${ROUNDS:-1}; round++)); do
    begin long 2
    pause
    kill -KILL "$(workers $ash | head -n 1)" "$(workers $birch | tail -n 1)"
    pause
    finish "killed workers"

    drops client_of_ash
    drops above sshd
    drops above sample
    await nothing_is_left

    # Even as it connects.
    ./sample stuck 2>said &
    caller=$!
    pause
    kill -KILL $caller
    wait $caller 2>/dev/null || true
    await nothing_is_left
    begin stuck
    pause
    kill -KILL $caller
    wait $caller 2>/dev/null || true
    await nothing_is_left

    # A cut cable tells neither end. The job goes on, and the workers there end themselves.
    PLAIT_HOST_TIMEOUT=1s begin long 2
    pause
    mapfile -t there < <(workers $ash)
    ip route add table local blackhole $ash
    await grep -q 'warning.*ash' said
    await have_ended "${there[@]}"
    finish "a silent host"
    ip route del table local blackhole $ash
    await nothing_is_left
done

# When the last host goes, the job fails and says why.
begin long
kill "${started[0]}"
wait "${started[0]}" || true
mapfile -t clients < <(living ssh)
kill -KILL "${clients[@]}"
! wait "$caller" || fail "a job ended well without hosts"
grep -q '^sample: .*\(ash\|birch\)' said || fail "no host is named in: $(<said)"
await nothing_is_left
