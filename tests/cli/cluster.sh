# shellcheck shell=bash
# plait cluster, plait worker and plait status.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
PLAIT_BACKEND=serial "$sample" 1 >expected

if ldd "$TOP_BUILDDIR"/{cli/.libs/plait,api/.libs/libplait.so} | grep -E 'hiredis|libssl|libcrypto'; then
    fail "only the module may link those"
fi

for command in worker cluster; do
    expect_failure 2 'no program' "$plait" $command -j 2
    expect_failure 2 '-j takes a number' "$plait" $command -j 0 -- "$sample"
    expect_failure 2 '--start-timeout takes' "$plait" $command --start-timeout nan -- "$sample"
    expect_failure 2 'unknown option "--frok"' "$plait" $command --frok -- "$sample"
done
expect_failure 1 'remote.url is not set' "$plait" status
expect_failure 1 'remote.url is not set' "$plait" worker -- "$sample"
expect_failure 1 'no status to show' "$plait" status serial

# A private cluster, whatever the settings say of another server.
PLAIT_REMOTE_URL=unix://$scratch/absent PLAIT_REMOTE_USER=me PLAIT_REMOTE_PASSWORD_FILE=absent \
    "$plait" cluster -j 3 -- "$sample" 1 | diff expected -
# Some servers do not start in a locale that is not installed.
mkdir picky
cat >picky/redis-server <<END
#!/bin/sh
[ "\$LC_ALL" = C ] && exec "$(command -v redis-server)" "\$@"
END
chmod +x picky/redis-server
env PATH="$scratch/picky:$PATH" LANG=xx_XX.UTF-8 LC_ALL= "$plait" cluster -- "$sample" 1 | diff expected -
status=0
"$plait" cluster -- "$sample" 99 || status=$?
[[ $status = 2 ]] || fail "the program's status became $status"
expect_failure 125 'cannot run ./absent' "$plait" cluster -- ./absent
expect_failure 125 'exited with status 0 without calling plait_serve' "$plait" cluster -- true
expect_failure 125 'ran for 0.5 s (--start-timeout) without calling plait_serve' \
    "$plait" cluster --start-timeout 0.5 -- sleep 100
SAMPLE_FORGETS_TO_SERVE=1 expect_failure 125 'was started as a worker, but starts a job' \
    "$plait" cluster -- "$sample" 1
expect_failure 125 'cannot run redis-server' \
    env PATH="$scratch" "$INSTALLED_BINDIR/plait" cluster -- "$sample"
expect_output '' ls -A tmp

# start_stuck_cluster: sets $cluster, and $children to its server, workers and program.
start_stuck_cluster() {
    rm -rf gates && mkdir gates
    start "$plait" cluster -j 2 -- "$sample" 1 "$scratch/gates" 2>said
    cluster=$!
    await test -e gates/at.0.here
    mapfile -t children < <(grep -ls "^PPid:.$cluster\$" /proc/[0-9]*/status | cut -d/ -f3)
    [[ ${#children[@]} = 4 ]] || fail "the cluster has ${#children[@]} children"
}

# expect_end STATUS
expect_end() {
    local status=0 child
    wait "$cluster" || status=$?
    [[ $status = "$1" ]] || fail "the cluster ended with $status: $(<said)"
    for child in "${children[@]}"; do
        await has_ended "$child"
    done
}

start_stuck_cluster
kill -TERM "$cluster"
expect_end 143
expect_output '' ls -A tmp

start_stuck_cluster
# Find it first: once it is dead, the other children end too.
for child in "${children[@]}"; do
    [[ $(<"/proc/$child/comm") != redis-server ]] || private_server=$child
done
kill -KILL "$private_server"
expect_end 125
grep -q 'the private server was killed' said || fail "the cause is not named: $(<said)"
expect_output '' ls -A tmp

start_stuck_cluster
kill -KILL "$cluster"
expect_end 137

# A pool on a server of the user's.
start_server --requirepass s3cr3t
expect_failure 1 'needs a password' "$plait" worker -- "$sample"
export PLAIT_REMOTE_URL=unix://:s3cr3t@$scratch/socket PLAIT_BACKEND=remote PLAIT_REMOTE_LEASE=2s
start "$plait" worker -j 2 -- "$sample" 2>said
supervisor=$!
await has_workers 2
"$sample" 1 | diff expected -

status_under_lock() {
    PLAIT_LOCK_CLUSTER=remote "$plait" lock --reach cluster $'odd\e[2J"name' -- "$plait" status "$@"
}
status_under_lock >text
status_under_lock --json >json
if ! grep -qE '^  [0-9a-f]{16}  draw  ' text || grep -q $'\e' text; then
    fail "the tables are wrong: $(<text)"
fi
/usr/bin/python3 - <<'END'
import json
status = json.load(open("json"))
(queue,), (lock,) = status["queues"], status["locks"]
assert (queue["program"], queue["workers"], queue["queued"]) == ("sample", 2, 0), queue
assert [worker["pool"] for worker in status["workers"]] == [queue["pool"]] * 2
assert "draw" in [task["task"] for task in status["tasks"]]
assert lock["name"].endswith('odd\x1b[2J"name') and lock["token"] > 0 and "pid" in lock["holder"]
END
"$plait" config >settings
"$plait" config --json >>settings
if grep s3cr3t text json settings said; then
    fail "the password is shown"
fi

# A worker that dies is replaced, and SIGTERM lets the running items finish.
victim=$(worker_pids | head -n 1)
kill -KILL "$victim"
is_replaced() {
    has_workers 2 && ! worker_pids | grep -x "$victim" >/dev/null
}
await is_replaced
grep -q "worker $victim was killed by signal 9" said || fail "the death is not reported"

rm -rf gates && mkdir gates
start "$sample" 1 "$scratch/gates" >got
caller=$!
await test -e gates/at.0.here
kill -TERM "$supervisor"
is_draining() {
    "$plait" status | grep draining >/dev/null
}
await is_draining
touch gates/go.0
wait "$supervisor"
has_workers 0 || fail "drained workers are still listed"
start "$plait" worker -j 1 -- "$sample"
wait "$caller"
diff expected got
kill -TERM $!
wait $!
