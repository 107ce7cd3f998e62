# shellcheck shell=bash
# The setting `output` and `plait map`, on a cluster.
# shellcheck source=tests/support/server.sh
. "$TOP_SRCDIR/tests/support/server.sh"
# shellcheck source=tests/api/deal/output.bash
. "$TOP_SRCDIR/tests/api/deal/output.bash"
unset PLAIT_PLUGIN_PATH
plait=$INSTALLED_BINDIR/plait
build_printer -Wl,--enable-new-dtags
start_server --loglevel warning
export PLAIT_BACKEND=remote LD_LIBRARY_PATH=$INSTALLED_LIBDIR

start "$plait" worker -j 2 -- ./printer >workers.out
supervisor=$!
await has_workers 2
check_output
[[ ! -s workers.out ]] || fail "captured text came out at the workers"
# Their own output is theirs again afterwards.
expect_output "" ./printer plain 1
await grep -q 'end 0' workers.out
kill "$supervisor"
wait "$supervisor"

# Each command finds its own workers, and no worker runs another.
start "$plait" worker -j 1 -- "$plait" map -- "${map_command[@]}"
start "$plait" worker -j 1 -- "$plait" map -- echo other
start "$plait" worker -j 1 -- "$plait"
await has_workers 3
check_map "$plait"
expect_output "other 1 other 2 other 3" xargs < <(seq 3 | "$plait" map -- echo other {})
PLAIT_ANY_BUILD=true PLAIT_REMOTE_WAIT=100ms expect_failure 1 "run only their own command" \
    "$plait" map -- touch <<<"$scratch/ran"
[[ ! -e ran ]] || fail "a worker ran a command that it was not started with"

# A worker of the first release refuses such a job, and serves the next.
need_released
start env LD_LIBRARY_PATH="$released/lib" "$released/bin/plait" worker -j 1 -- ./printer >old.out
await has_workers 4
PLAIT_OUTPUT=grouped expect_failure 1 "too old to capture" ./printer plain 1
./printer plain 1
await grep -q 'end 0' old.out
