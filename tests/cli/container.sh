# shellcheck shell=bash
# `plait worker` as the first process of a pid namespace.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
contain=(unshare --pid --fork --mount-proc --kill-child)
[[ $EUID = 0 ]] || contain+=(--user --map-current-user)
"${contain[@]}" true || skip "this user cannot make a pid namespace"
export PLAIT_BACKEND=remote
PLAIT_BACKEND=serial "$sample" 1 >expected
start_server --loglevel warning

children() {
    grep -ls "^PPid:.$1\$" /proc/[0-9]*/status | cut -d/ -f3 || true
}
has_children() {
    [[ $(children "$1" | wc -l) = "$2" ]]
}

# The worker leaves an orphan, which ends when the pipe is opened.
mkfifo pipe
# shellcheck disable=SC2016
start "${contain[@]}" "$plait" worker -j 1 -- sh -c '(cat pipe &); exec "$0"' "$sample"
container=$!
# unshare does not take SIGTERM.
trap 'kill -KILL "$container" 2>/dev/null || true; clean_up' EXIT
await has_workers 1
first=$(children "$container")
grep -q '^NSpid:.*[[:space:]]1$' "/proc/$first/status"
await has_children "$first" 2
: >pipe
await has_children "$first" 1

# The kernel drops a signal for the first process unless that asks for it.
mkdir gates
start env PLAIT_MAX_DELIVERIES=1 "$sample" 1 "$scratch/gates" >got
caller=$!
await test -e gates/at.0.here
kill "$first"
start "$plait" worker -j 1 -- "$sample"
await has_workers 2
touch gates/go.0
wait "$container"
trap clean_up EXIT
wait "$caller"
diff expected got
