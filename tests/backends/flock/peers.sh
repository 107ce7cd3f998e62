# shellcheck shell=bash
# Host locks exclude flock(1) and Python's filelock, and the other way round.
# shellcheck source=tests/support/locks.sh
. "$TOP_SRCDIR/tests/support/locks.sh"

command -v flock >/dev/null || skip "flock(1) is not installed"
/usr/bin/python3 -c 'import filelock' 2>/dev/null || skip "python3-filelock is not installed"

cat >peer.py <<'END'
import subprocess, sys, filelock
try:
    with filelock.FileLock("shared.lock", timeout=0):
        sys.exit(subprocess.call(sys.argv[1:]))
except filelock.Timeout:
    sys.exit(75)
END

token=0
for peer in 'flock --nonblock --conflict-exit-code 75 shared.lock' '/usr/bin/python3 peer.py'; do
    read -ra peer <<<"$peer"
    hold plait lock ./shared.lock --
    status=0
    "${peer[@]}" true || status=$?
    [[ $status = 75 ]] || fail "${peer[0]} gave $status while we held the lock"
    let_go

    hold "${peer[@]}"
    expect_failure 75 'held by' plait lock --timeout 0 ./shared.lock -- true
    plait lock --status ./shared.lock | grep -q '^host: held by' || fail "${peer[0]} is not seen"
    rm -f waiter.log
    PLAIT_LOCK_QUIET=0 plait lock ./shared.lock -- printenv PLAIT_LOCK_TOKEN >token 2>waiter.log &
    waiter=$!
    await grep -qs 'waiting for lock' waiter.log
    let_go
    wait "$waiter" || fail "the lock did not pass on from ${peer[0]}"
    (($(<token) > token)) || fail "${peer[0]} set the token back"
    token=$(<token)
done

# A bare name is a file that they can name too.
hold plait lock name --
! flock --nonblock "$PLAIT_LOCK_DIR/name.lock" true || fail "name.lock is not the lock"
let_go
