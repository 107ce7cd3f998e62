# shellcheck shell=bash
# Callers, workers and locks of the first release share a server with today's.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
need_released
unset PLAIT_PLUGIN_PATH
declare -A libdir=([old]=$released/lib [new]=$INSTALLED_LIBDIR)
declare -A bindir=([old]=$released/bin [new]=$INSTALLED_BINDIR)

# One build of the program, since workers take only the jobs of their own build.
compile -o program "$TOP_SRCDIR/tests/backends/remote/sample.c" -I"$released/include" \
    -L"$released/lib" -lplait -Wl,--build-id
LD_LIBRARY_PATH=${libdir[old]} PLAIT_BACKEND=serial ./program 3 >expected
start_server --loglevel warning
export PLAIT_BACKEND=remote PLAIT_LOCK_CLUSTER=remote

# share ONE OTHER: ONE is the worker and holds a lock; OTHER calls, and waits for the lock.
share() {
    start env LD_LIBRARY_PATH="${libdir[$1]}" "${bindir[$1]}/plait" worker -j 1 -- ./program
    local supervisor=$!
    await has_workers 1
    grep -q "$(realpath "${libdir[$1]}")/.*plait-remote" "/proc/$(worker_pids)/maps" ||
        fail "the worker does not run the $1 module"
    LD_LIBRARY_PATH=${libdir[$2]} ./program 3 | diff expected -
    kill "$supervisor"
    wait "$supervisor"

    rm -f order
    mkfifo "go.$1"
    start "${bindir[$1]}/plait" lock --reach cluster name -- \
        sh -c "echo taken >order; cat go.$1; echo released >>order"
    await test -s order
    start "${bindir[$2]}/plait" lock --reach cluster name -- sh -c "echo passed >>order"
    await has_waiter
    : >"go.$1"
    wait $!
    expect_output "taken released passed" xargs <order
}

has_waiter() {
    "$plait" status --json | grep '"waiters": 1' >/dev/null
}

share old new
share new old
