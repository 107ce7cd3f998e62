#!/bin/bash
# `plait lock --shared` and `--slots`: beside flock(1), beside the first release's command, and on
# that release's plugins, which only exclude.
# shellcheck source=tests/support/locks.sh
. "$TOP_SRCDIR/tests/support/locks.sh"
# shellcheck source=tests/support/server.sh
command -v redis-server >/dev/null && has_backend remote && . "$TOP_SRCDIR/tests/support/server.sh"

export PLAIT_LOCK_POLL_MAX=5ms PLAIT_LOG=error

cat >stay <<'END'
#!/bin/sh
echo "${PLAIT_LOCK_SLOT-none}" >"$1"
while [ -e "$1" ]; do sleep 0.02; done
END
chmod +x stay
declare -A pids

# enter WHO COMMAND...: COMMAND... holds a lock until `leave WHO`.
enter() {
    start "${@:2}" ./stay "$1"
    pids[$1]=$!
    await test -s "$1"
}

leave() {
    rm "$1"
    wait "${pids[$1]}"
}

is_refused() {
    expect_failure 75 "held by" "$1" lock --timeout 0.02 "${@:2}" -- true
}

holder_count() {
    plait lock --reach host --status "$1" | grep -c 'held by pid .* (shared)$' || true
}

# readers_exclude NAME WRITER: the program WRITER and our readers keep each other out.
readers_exclude() {
    enter a plait lock --shared "$1" --
    enter b plait lock --shared "$1" --
    enter c plait lock --shared "$1" --
    expect_output 3 holder_count "$1"
    is_refused "$2" "$1"
    leave a
    is_refused "$2" "$1"
    kill -KILL "${pids[b]}"
    leave b 2>/dev/null || true
    is_refused "$2" "$1"
    leave c
    enter a "$2" lock --timeout 60 "$1" --
    is_refused plait --shared "$1"
    is_refused plait --slots 2 "$1"
    leave a
    enter a plait lock --slots 2 "$1" --
    is_refused "$2" "$1"
    leave a
}

expect_failure 2 "from 1 to 1024" plait lock --slots 0 l -- true
expect_failure 2 "from 1 to 1024" plait lock --slots 2x l -- true
expect_failure 2 "one of --shared and --slots" plait lock --shared --slots 2 l -- true

enter a plait lock --slots 2 gpu --
enter b plait lock --slots 2 gpu --
expect_output $'0\n1' cat a b
expect_output 2 holder_count gpu
plait lock --status --json gpu | grep -q '"holders": \["pid [^"]*", "pid [^"]*"\]'
is_refused plait --slots 2 gpu
expect_failure 1 "held with 2 slots" plait lock --slots 3 gpu -- true
leave a
expect_output 0 plait lock --slots 2 --timeout 0 gpu -- printenv PLAIT_LOCK_SLOT
leave b
plait lock --slots 3 --timeout 0 gpu -- true

if command -v flock >/dev/null; then
    enter a flock -s ./file
    enter b plait lock --shared --timeout 0 ./file --
    is_refused plait ./file
    leave a
    flock -s -n ./file true
    ! flock -x -n ./file true || fail "flock -x entered beside a reader"
    leave b
fi

need_released
export PLAIT_LOCK_LEASE=1s
old=$released/bin/plait
PLAIT_LOCK_HOST=flock readers_exclude one "$old"
PLAIT_LOCK_HOST=dir readers_exclude two "$old"
if declare -F start_server >/dev/null && [[ -e $released/lib/plait/plait-remote.so ]]; then
    start_server --loglevel warning
    PLAIT_LOCK_HOST=remote readers_exclude three "$old"
fi

# A sanitized host cannot vouch for plugins that are not.
is_sanitized && exit 0
mkdir old
cp "$released"/lib/plait/plait-{pthreads,flock}.so old
export PLAIT_PLUGIN_PATH=$scratch/old
PLAIT_LOCK_HOST=flock readers_exclude four "$old"
for backend in pthreads flock; do
    plait check "$backend" --filter '*/shared*,*/slots*'
done
PLAIT_LOCK_HOST=flock "$TOP_BUILDDIR/tests/api/lock/stress" host 10
