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
# The ACL rule of that release's manual.
cat >users.acl <<'END'
user default on >admin ~* +@all
user plait on >secret ~plait:* +@stream +@hash +@sortedset +@string +eval +select +multi +exec +exists +del +unlink +pexpire +pexpireat +pttl +rpush +blpop +scan +time +info
END
start_server --loglevel warning --aclfile "$scratch/users.acl"
export PLAIT_REMOTE_USER=plait PLAIT_REMOTE_PASSWORD=secret SAMPLE_LABEL=draws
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

# Both kinds of worker serve both kinds of caller at once, and both commands report on that.
printf '[job "dr*"]\nbackend = remote\n[job "other"]\nworkers = many\n' >steer.conf
mkdir gates
for age in old new; do
    start env LD_LIBRARY_PATH="${libdir[$age]}" SAMPLE_HOST=$age "${bindir[$age]}/plait" worker -j 1 -- ./program
done
await has_workers 2
start env LD_LIBRARY_PATH="${libdir[old]}" ./program 3 "$scratch/gates" >got.old
callers=("$!")
await test -e gates/at.0.old -a -e gates/at.0.new
for name in new newer; do
    start env LD_LIBRARY_PATH="${libdir[new]}" PLAIT_BACKEND=serial PLAIT_CONFIG=steer.conf \
        ./program 3 "$scratch/gates" >"got.$name"
    callers+=("$!")
done
# Two jobs, and the new worker, which runs the old caller's.
shows_labels() {
    [[ $("$plait" status --json | grep -c '"label": "draws"') = 3 ]]
}
await shows_labels
LD_LIBRARY_PATH=${libdir[old]} "${bindir[old]}/plait" status --json >old.json
"$plait" status --json >new.json
/usr/bin/python3 - <<'END'
import json
old, new = json.load(open("old.json")), json.load(open("new.json"))
for table, rows in old.items():
    assert len(rows) == len(new[table]), table
    for before, now in zip(*(sorted(each, key=lambda row: list(row.values())[:2]) for each in (rows, new[table]))):
        assert all(type(now[name]) is type(value) for name, value in before.items()), (before, now)
        assert all(now[name] == before[name] for name in set(before) - {"state", "chunks", "queued"})
END
touch gates/go.{0,1,2}
for caller in "${callers[@]}"; do
    wait "$caller"
done
for name in old new newer; do
    diff expected "got.$name"
done
expect_output "" env REDISCLI_AUTH=admin redis-cli -s socket acl log
