#!/bin/bash
# plait, plait backends and plait config, and the files in conf/.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
command -v python3 >/dev/null || exit 77
plait=$TOP_BUILDDIR/cli/plait
work=$scratch

fail() {
    echo "line ${BASH_LINENO[-2]}: $1" >&2
    tail -n 20 "$work/out" "$work/err" >&2
    exit 1
}

# run STATUS ARGUMENT...
run() {
    local status=0
    "$plait" "${@:2}" >"$work/out" 2>"$work/err" || status=$?
    [ "$status" = "$1" ] || fail "exit status $status"
}
has() { grep -qF -- "$2" "$work/$1" || fail "no \"$2\" in $1"; }
is() { [ "$(cat "$work/$1")" = "$2" ] || fail "$1 is not \"$2\""; }
never() { ! grep -qF -- "$1" "$work/out" "$work/err" || fail "the output holds \"$1\""; }

# Tests a Python expression on the output, whose objects are in `rows` by name.
json() {
    python3 -c 'import json, sys
data = json.load(open(sys.argv[1], encoding="utf-8"))
rows = {row["name"]: row for row in (data if isinstance(data, list) else [data])}
sys.exit(not eval(sys.argv[2]))' "$work/out" "$1" || fail "not true: $1"
}

run 0 --version
grep -qxE 'plait [0-9]+\.[0-9]+\.[0-9]+' "$work/out" || fail "no version"
run 0 --help
mapfile -t commands < <(sed -n 's/^  \([a-z]\{1,\}\) .*/\1/p' "$work/out")
[ "${#commands[@]}" -ge 2 ] || fail "no commands are listed"
for command in "${commands[@]}"; do
    run 0 "$command" --help
    has out "plait $command"
done
run 2
has err "Usage: plait"
run 2 $'frob\e[2J'
has err 'unknown command "frob\x1b[2J"'
python3 - "$plait" <<'END' || fail "a message takes several writes"
import socket, subprocess, sys
ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
subprocess.run([sys.argv[1], "frob"], stderr=theirs)
first = ours.recv(4096)
assert first.startswith(b"plait: unknown command") and first.endswith(b"\n"), first
END
run 2 config --jsno
run 2 config get
run 2 config set workers
run 2 backends one two
if "$plait" config >/dev/full 2>"$work/err"; then
    fail "a full disk went unnoticed"
fi
has err "cannot write to standard output"

run 0 config get workers
is out auto
PLAIT_LOCK_ENABLED=No run 0 config get lock.enabled
is out false
PLAIT_WORKERS=50% run 0 config
has out "workers = 50%  (PLAIT_WORKERS)"
PLAIT_WORKERS=2 run 0 config get --json workers
json '[data[key] for key in ("value", "origin", "default")] == ["2", "PLAIT_WORKERS", "auto"]'
PLAIT_CONFIG=<(echo "workers = 3") run 0 config get workers
is out 3
run 1 config get wrokers
is err 'plait: unknown setting "wrokers"; did you mean "workers"?'
PLAIT_SCHEDULE=fast run 1 config get schedule
is out ""
PLAIT_SCHEDULE=fast run 1 config --json
json '"expected auto or static" in rows["schedule"]["error"] and rows["log"]["error"] is None'
is err 'plait: bad value "fast" for schedule (from PLAIT_SCHEDULE); expected auto or static'
PLAIT_BACKEND="serial, frok" PLAIT_LOCK_HOST=flok run 0 config
has err 'warning: backend (from PLAIT_BACKEND): plugin "frok" not found; available: '
has err 'warning: lock.host (from PLAIT_LOCK_HOST): plugin "flok" not found'
never 'plugin "serial"'
PLAIT_LOCK_TOKEN=1 PLAIT_LOCK_SLOT=0 PLAIT_SERVE=1 PLAIT_SERVE_ID=1 run 0 config
is err ""
PLAIT_JOURNAL=run.d run 0 config
echo 'journal = run.d' >"$work/relative.conf"
PLAIT_CONFIG=$work/relative.conf run 1 config
has err 'expected a directory (an absolute one, in a file)'
PLAIT_LOCK_DIR=$'"\\\n\e\xff\xc3\xa9' run 0 config --json
json 'rows["lock.dir"]["value"] == "\"\\\n\x1b\ufffd\xe9"'

mkdir "$work/plugins"
cp "$TOP_BUILDDIR/tests/api/settings/.libs/fixture.so" "$work/plugins/plait-demo.so"
echo text >"$work/plugins/plait-broken.so"
cat >"$work/test.conf" <<END
plugin_path = $work/plugins
[demo]
url = redis://ann:hunter2@host
secret = hunter2
secert = hunter2
END
export PLAIT_CONFIG=$work/test.conf
run 0 config
has out "demo.url = redis://ann:***@host  ($work/test.conf:3)"
has err "warning: unknown setting \"demo.secert\" (from $work/test.conf:5); did you mean \"demo.secret\"?"
never hunter2
run 0 config --json
never hunter2
run 0 config get demo.secret
is out "***"
PLAIT_DEMO_DEPTH=0 run 1 config
has err "for demo.depth (from PLAIT_DEMO_DEPTH)"

run 0 backends
has out "$work/plugins/plait-demo.so"
has out "it is not a shared object"
never $'\e'
run 0 backends --json
json 'list(rows) == sorted(rows) and rows["broken"]["error"] == "it is not a shared object"'
json 'rows["demo"]["kind"] == "team" and rows["demo"]["capabilities"] == ["shared-memory"]'
json '"isolation" in rows["fork"]["capabilities"] and rows["flock"]["locks"] == "host"'
run 1 backends broken
has err 'plugin "broken" cannot be loaded'
run 1 backends frok
has err "not found; available: "
unset PLAIT_CONFIG

# Every shipped file is good, also with its commented keys in force. Only the keys of plugins that
# this build lacks may be unknown.
run 0 backends --json
known="plait|lock$(sed -n 's/.*{"name": "\([^"]*\)".*/|\1/p' "$work/out" | tr -d '\n')"
for file in "$TOP_SRCDIR"/conf/*.conf; do
    PLAIT_CONFIG=<(sed 's/^#\([a-z_.]* =\)/\1/' "$file") run 0 config
    ! grep -E "unknown setting \"(($known)\\.|[^.\"]*\")" "$work/err" || fail "a bad key in $file"
done
