# shellcheck shell=bash
# Workers on three hosts, which are network namespaces. During one map, workers are killed, a link
# is cut and healed, and the server is restarted empty. The output must equal serial's.

# The server's host is a namespace too, so nothing here touches the machine's own network.
if [[ -z ${IN_OWN_NETWORK-} ]]; then
    if ! command -v ip >/dev/null || ! unshare --net ip link add name one type veth 2>/dev/null; then
        echo "skipped: this needs ip(8), and the right to make network namespaces (root)"
        exit 77
    fi
    IN_OWN_NETWORK=1 exec unshare --net bash "${BASH_SOURCE[0]}"
fi
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
[[ $(ip -o link | grep -c 'state UP') = 0 ]] || fail "this is not a new network namespace"

PLAIT_BACKEND=serial "$sample" 5 >expected
export PLAIT_BACKEND=remote PLAIT_REMOTE_URL=redis://192.0.2.1 PLAIT_REMOTE_PASSWORD=secret
export PLAIT_REMOTE_LEASE=1s PLAIT_REMOTE_TIMEOUT=1s PLAIT_REMOTE_CHUNK_TIME=1ms
export PLAIT_MAX_DELIVERIES=20
ip link set lo up
ip address add 192.0.2.1/32 dev lo

start_tcp_server() {
    start redis-server --bind 192.0.2.1 --requirepass secret --save '' >/dev/null
    server=$!
    await has_answered
}

has_answered() {
    "$plait" status &>/dev/null
}

is_apart() {
    [[ $(readlink "/proc/$1/ns/net") != "$(readlink /proc/$$/ns/net)" ]]
}

hosts=()
supervisors=()
make_host() {
    start unshare --net sleep 600
    hosts[$1]=$!
    await is_apart $!
    ip link add name "to$1" type veth peer name uplink netns "${hosts[$1]}"
    ip address add 192.0.2.1 peer "192.0.2.1$1" dev "to$1"
    ip link set "to$1" up
    nsenter -n -t "${hosts[$1]}" ip address add "192.0.2.1$1" peer 192.0.2.1 dev uplink
    nsenter -n -t "${hosts[$1]}" ip link set uplink up
}

start_workers() {
    SAMPLE_HOST=$1 start nsenter -n -t "${hosts[$1]}" "$plait" worker -j 2 -- "$sample"
    supervisors[$1]=$!
}

# Waits until each host runs an item of the phase.
await_phase() {
    local host
    for host in 1 2 3; do
        await test -e "gates/at.$1.$host"
    done
}

start_tcp_server
for host in 1 2 3; do
    make_host $host
    start_workers $host
done
await has_workers 6
mkdir gates
start "$sample" 5 "$scratch/gates" >got
caller=$!

await_phase 0
mapfile -t victims < <(grep -ls "^PPid:.${supervisors[1]}\$" /proc/[0-9]*/status | cut -d/ -f3)
kill -KILL "${supervisors[1]}" "${victims[@]}"
await has_workers 4
start_workers 1
await has_workers 6
touch gates/go.0

# Host 2 runs on while it is cut off, and comes back with results that are no longer wanted.
await_phase 1
ip link set to2 down
await has_workers 4
touch gates/go.1
await test -e gates/at.2.1
ip link set to2 up
await has_workers 6
touch gates/go.2

await_phase 3
kill -KILL "$server"
wait "$server" || true
touch gates/go.3
start_tcp_server

await_phase 4
touch gates/go.4
wait "$caller"
diff expected got
kill -TERM "${supervisors[@]}"
wait "${supervisors[@]}"
