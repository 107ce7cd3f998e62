# shellcheck shell=bash
# plait lock.
# shellcheck disable=SC2016 # the quoted variables are the inner shell's
# shellcheck source=tests/support/locks.sh
. "$TOP_SRCDIR/tests/support/locks.sh"

# Status, input, output and arguments pass through.
expect_output 'a b|--help|in' plait lock x -- sh -c 'echo "$0|$1|$(cat)"' 'a b' --help <<<in
expect_failure 7 oops plait lock x -- sh -c 'echo oops >&2; exit 7'
expect_failure 137 oops plait lock x -- sh -c 'echo oops >&2; kill -9 $$'
expect_failure 127 'cannot run nonesuch' plait lock x -- nonesuch
expect_failure 126 'cannot run /' plait lock x -- /
plait lock -- -x -- true

# The command has the signal mask and dispositions, and the descriptors, that it would have had.
# Signals 33 to 36 are left out: glibc takes 33 for itself in any process that starts a thread.
probe=(sed -nE 's/^(Sig(Blk|Ign).*).(.{8})$/\1 \3/p' /proc/self/status)
expect_output "$(trap '' HUP CHLD; "${probe[@]}")" \
    bash -c 'trap "" HUP CHLD; exec "$@"' - plait lock x -- "${probe[@]}"
[[ $(plait lock x -- ls /proc/self/fd) = "$(ls /proc/self/fd)" ]] || fail "a descriptor leaks"

expect_failure 2 'name a lock' plait lock
expect_failure 2 'give a command' plait lock x
expect_failure 2 'put -- before' plait lock x true
expect_failure 2 'name comes before' plait lock -- echo hello
expect_failure 2 'host or cluster' plait lock --reach workers x -- true
expect_failure 2 'number of seconds' plait lock --timeout nan x -- true
expect_failure 2 'needs a value' plait lock x --timeout
expect_failure 2 'unknown option "--frob"' plait lock --frob x -- true
expect_failure 2 'take no command' plait lock --status x -- true
expect_failure 1 'needs a name' plait lock '' -- true
expect_failure 1 'lock.cluster_dir' plait lock --reach cluster x -- true
expect_output $'host: free\ncluster: unconfigured' plait lock --status x
expect_output '{"name": "x", "host": {"state": "free", "owner": null}, '\
'"cluster": {"state": "unconfigured", "owner": null}}' plait lock --status --json x
# Other faults of configuration are errors, whatever words they quote.
expect_failure 1 'cluster: bad value' \
    env PLAIT_DIR_FOREIGN_TIMEOUT='set lock.cluster_dir' plait lock --status x
expect_failure 1 'cluster: bad value' env PLAIT_LOCK_LEASE='set lock.cluster_dir' plait lock --break x
if has_backend remote; then
    expect_failure 1 'cluster: remote.prefix' env PLAIT_LOCK_CLUSTER=remote \
        PLAIT_REMOTE_URL="unix://$scratch/none" PLAIT_REMOTE_PREFIX='set lock.cluster_dir' \
        plait lock --status x
fi
expect_output 0 env PLAIT_LOCK_ENABLED=false plait lock --reach cluster x -- printenv PLAIT_LOCK_TOKEN

sed '1a trap "touch got" TERM' inside >stubborn
chmod +x stubborn

# What a command leaves when it ends by itself runs on.
hold plait lock x -- sh -c '"$0" &'
ends_with 0
has_ended "$(<entered)" && fail "a background program was ended"
touch leave
await has_ended "$(<entered)"

export PLAIT_LOCK_CLUSTER_DIR=$scratch/shared
for reach in host cluster; do
    lock=(plait lock --reach "$reach")
    first=$("${lock[@]}" x -- printenv PLAIT_LOCK_TOKEN)
    second=$("${lock[@]}" x -- printenv PLAIT_LOCK_TOKEN)
    ((first > 0 && second > first)) || fail "$reach: the token went from $first to $second"

    hold "${lock[@]}" x --
    expect_failure 75 'held by' "${lock[@]}" --timeout 0 x -- touch intruder
    expect_failure 75 "pid $holder" "${lock[@]}" --timeout 0.05 x -- touch intruder
    plait lock --status x | grep -q "^$reach: held by pid $holder" || fail "$reach: no owner"
    plait lock --status --json x | grep -qF "\"$reach\": {\"state\": \"held\", \"owner\": \"pid" ||
        fail "$reach: no owner in JSON"

    # A waiter says whom it waits for, and a signal ends its wait.
    rm -f waiter.log
    PLAIT_LOCK_QUIET=0 "${lock[@]}" x -- touch intruder 2>waiter.log &
    waiter=$!
    await grep -qs "held by pid $holder" waiter.log
    kill "$waiter"
    wait "$waiter" && fail "$reach: a waiter that was told to end succeeded"
    let_go
    [[ ! -e intruder ]] || fail "$reach: a command ran without the lock"

    # Signals reach the command, and the lock is held until it has ended.
    hold "${lock[@]}" x -- bash -c 'trap "touch got; wait; exit 9" TERM; "$0" & wait'
    kill "$holder"
    await test -e got
    expect_failure 75 'held by' "${lock[@]}" --timeout 0 x -- true
    touch leave
    ends_with 9
    rm got

    # What an interrupted command leaves is told to end, and the lock is held until it has.
    for script in '"$0"; true' 'trap exit TERM; setsid "$0" & wait'; do
        hold "${lock[@]}" x -- sh -c "$script" ./stubborn
        kill "$holder"
        await test -e got
        expect_failure 75 'held by' "${lock[@]}" --timeout 0 x -- true
        touch leave
        ends_with 143
        has_ended "$(<entered)" || fail "$reach: a child of the command outlived the lock"
        rm got
    done

    # Nothing that the command started outlives a `plait lock` that is killed.
    hold "${lock[@]}" x -- sh -c 'setsid "$0" & wait'
    kill -9 "$holder"
    ends_with 137
    await has_ended "$(<entered)"
    expect_failure 0 "pid $holder" "${lock[@]}" --timeout 60 x -- true
done

# A lost lock stops the command, and children that ignore SIGTERM too.
hold env PLAIT_LOCK_LEASE=300ms plait lock --reach cluster x -- sh -c '(trap "" TERM; "$0") & wait'
plait lock --break x | grep -q "^cluster: broken; it was held by pid $holder" || fail "no break"
ends_with 76
has_ended "$(<entered)" || fail "the command ran on without the lock"
expect_output $'host: free\ncluster: free' plait lock --status x

# A holder that was stopped past its lease goes on if nobody took over.
hold env PLAIT_LOCK_LEASE=500ms plait lock --reach cluster x --
kill -STOP "$holder"
sleep 0.7
kill -CONT "$holder"
let_go

# The kernel's lock cannot be broken, and a break deletes nothing that is not a lock.
hold plait lock x --
expect_failure 1 "pid $holder" plait lock --break x
let_go
mkdir folder
echo precious | tee file >folder/file
expect_output $'host: free\ncluster: free' plait lock --break ./file
plait lock --break ./folder || true
expect_output $'precious\nprecious' cat file folder/file
expect_output $'host: free\ncluster: free' plait lock --break ./no/such/path
[[ ! -e no ]] || fail "a break created a directory"
