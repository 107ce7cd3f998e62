# shellcheck shell=bash
# script.sh, and a command that holds a lock until it is let go.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"

export PATH="$INSTALLED_BINDIR:$PATH" PLAIT_LOCK_DIR="$scratch/locks"

# hold COMMAND...: runs COMMAND... ./inside in the background as $holder, and returns once it is
# inside. It stays there until let_go.
hold() {
    rm -f entered leave
    start "$@" ./inside
    holder=$!
    await test -s entered
}

cat >inside <<'END'
#!/bin/sh
echo $$ >entered
while [ -e entered ] && [ ! -e leave ]; do sleep 0.02; done
END
chmod +x inside

# The holder ends with this status.
ends_with() {
    local status=0
    wait "$holder" || status=$?
    unset 'started[-1]'
    [[ $status = "$1" ]] || fail "expected status $1, got $status"
}

let_go() {
    touch leave
    ends_with 0
}
