# shellcheck shell=bash
# Locks on servers that evict keys, pause writes or fail over.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
export PLAIT_LOCK_CLUSTER=remote
lock=("$plait" lock --reach cluster)
tell() {
    redis-cli -s "$1" "${@:2}" >/dev/null
}
says() {
    redis-cli -s "$1" info | grep -a "$2" >/dev/null
}
# Holds the lock as $holder, until the file "leave" is there.
hold() {
    rm -f entered leave
    start "${lock[@]}" x -- sh -c 'touch entered; until [ -e leave ]; do sleep 0.02; done'
    holder=$!
    await test -e entered
}

# A policy matters only with a limit. It refuses new holders, and lets the present one finish.
start_server --maxmemory-policy volatile-lru
hold
tell socket config set maxmemory 100mb
expect_failure 1 'maxmemory-policy volatile-lru' "${lock[@]}" x -- true
tell socket config set maxmemory-policy allkeys-lfu
expect_failure 1 'maxmemory-policy allkeys-lfu' "${lock[@]}" --shared y -- true
touch leave
wait "$holder"
tell socket config set maxmemory-policy noeviction
"${lock[@]}" --timeout 0 x -- true

# These would outlast the test if they waited for the pause, or for remote.timeout.
export PLAIT_REMOTE_TIMEOUT=1h
hold
start "${lock[@]}" x -- touch intruder
waiter=$!
await says socket 'blocked_clients:1'
tell socket client pause 3600000 write
expect_failure 75 'may have paused writes' "${lock[@]}" --timeout 0.1 y -- touch intruder &
timed=$!
expect_failure 1 'may have paused writes' "${lock[@]}" --timeout 0 y -- touch intruder
wait "$timed"
kill "$waiter"
wait "$waiter" && fail "a waiter that was told to end succeeded"
start "${lock[@]}" z -- touch patient
await says socket 'blocked_clients:[1-9]'
tell socket client unpause
await test -e patient
touch leave
wait "$holder"
[[ ! -e intruder ]] || fail "a command ran without the lock"

# A replica misses a grant, and is promoted. The holder finds it under the primary's address.
mkdir primary
ln -s primary/socket current
address=127.$((RANDOM % 250 + 1)).$((RANDOM % 250)).1 port=26379
start redis-server --bind "$address" --port "$port" --unixsocket "$scratch/primary/socket" \
    --dir primary --save '' --repl-diskless-sync-delay 0 >/dev/null
primary=$!
await test -S primary/socket
tell socket replicaof "$address" "$port"
await says socket 'master_link_status:up'
tell primary/socket acl setuser default -psync -sync
tell primary/socket client kill type replica
export PLAIT_REMOTE_URL=unix://$scratch/current PLAIT_REMOTE_MAX_LEASE=3s
hold
[[ $(redis-cli -s socket keys '*lock:*x') = '' ]] || fail "the replica has the grant"
kill -STOP "$holder"
kill -9 "$primary"
tell socket replicaof no one
ln -sfn socket current
expect_failure 75 'has just been promoted' "${lock[@]}" --timeout 0 x -- touch intruder
kill -CONT "$holder"
"${lock[@]}" y -- true
expect_failure 75 "pid $holder" "${lock[@]}" --timeout 0.01 x -- touch intruder
touch leave
wait "$holder"
"${lock[@]}" --timeout 0 x -- true
[[ ! -e intruder ]] || fail "a command ran without the lock"
