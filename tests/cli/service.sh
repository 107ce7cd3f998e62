# shellcheck shell=bash
# `plait worker` under a service manager: readiness, health, drains, and leaving when idle.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
[[ -x /usr/bin/python3 ]] || skip "there is no python3 to take notifications"
export PLAIT_BACKEND=remote
PLAIT_BACKEND=serial "$sample" 1 >expected

# Prints the descendants of a process and then the process, so that the monitor is signalled late.
family() {
    local child
    while read -r child; do
        family "$child"
    done < <(grep -ls "^PPid:.$1\$" /proc/[0-9]*/status | cut -d/ -f3)
    echo "$1"
}

# Starts a job whose items wait for gates/go.0, as $caller.
start_job() {
    rm -rf gates && mkdir gates
    start "$@" "$sample" 1 "$scratch/gates" >got
    caller=$!
    await test -e gates/at.0.here
}

is_in_state() {
    "$plait" status --json | grep "\"state\": \"$1\"" >/dev/null
}

finish_job() {
    touch gates/go.0
    wait "$caller"
    diff expected got
}

expect_failure 1 "cannot connect" env PLAIT_REMOTE_URL="unix://$scratch/socket" "$plait" worker --health
start_server --loglevel warning
expect_failure 1 "no live worker" "$plait" worker --health
expect_failure 2 "the form is" "$plait" worker --health -j 2

start /usr/bin/python3 -c '
import socket
manager = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
manager.bind("notify")
for _ in range(2):
    print(manager.recv(100).decode(), flush=True)' >told
manager=$!
await test -S notify
start env NOTIFY_SOCKET="$scratch/notify" "$plait" worker -j 2 -- "$sample"
service=$!
await test -s told
expect_output "2 live workers" "$plait" worker --health
expect_failure 1 "no live worker of other" "$plait" worker --health other
program=$("$plait" status --json | sed -nE 's/.*"program": "([^"]*)".*/\1/p')
expect_output "2 live workers" "$plait" worker --health "/somewhere/$program"

# A signal to every process drains. An item that died of it would fail this job.
export PLAIT_REMOTE_LEASE=1s
start_job env PLAIT_MAX_DELIVERIES=1
mapfile -t everyone < <(family "$service")
kill "${everyone[@]}"
await is_in_state draining
start "$plait" worker -j 1 -- "$sample"
successor=$!
finish_job
wait "$service" "$manager"
expect_output "READY=1 STOPPING=1" xargs <told

# One for the executor alone still ends it.
await has_workers 1
executor=$(family "$(worker_pids)" | sed -n 1p)
kill "$executor"
await has_ended "$executor"
kill "$successor"
wait "$successor"
expect_failure 1 "no live worker" "$plait" worker --health

# The drain is bounded, and the chunk runs elsewhere.
start env PLAIT_REMOTE_DRAIN_TIMEOUT=100ms "$plait" worker -j 1 -- "$sample" 2>said
service=$!
start_job
kill "$service"
wait "$service"
grep -q remote.drain_timeout said

# Workers leave together: one that is idle stays while another has work.
start env PLAIT_REMOTE_IDLE=1s "$plait" worker -j 2 -- "$sample"
service=$!
await is_in_state busy
env PLAIT_SERVE=start PLAIT_REMOTE_IDLE=1200ms PLAIT_REMOTE_PREFIX=apart "$sample"
await has_workers 2
finish_job
wait "$service"
has_workers 0
