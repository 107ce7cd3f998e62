# shellcheck shell=bash disable=SC2016
# The setting `output`, on this machine.
# shellcheck source=tests/support/script.sh
. "$TOP_SRCDIR/tests/support/script.sh"
# shellcheck source=tests/api/deal/output.bash
. "$TOP_SRCDIR/tests/api/deal/output.bash"
unset PLAIT_PLUGIN_PATH
build_printer -Wl,-rpath,"$INSTALLED_LIBDIR"
export PLAIT_WORKERS=3

check_output
PLAIT_BACKEND="exec" check_output
PLAIT_BACKEND="exec" check_map "$INSTALLED_BINDIR/plait"

export PLAIT_OUTPUT=ordered
expect_output "begin 0 end 0 begin 1 end 1" xargs < <(PLAIT_FORK_WARM=false ./printer plain 2 2>/dev/null)
PLAIT_BACKEND=pthreads expect_failure 1 "lacks the isolation that output" ./printer plain 1
TMPDIR=$scratch/missing expect_failure 1 "TMPDIR" ./printer large 1 >/dev/null
expect_failure 1 "No space left" ./printer plain 1 >/dev/full

# Items 3 and 4 finish behind item 2, which holds up their text. A kill loses and repeats none.
script='case $1 in 2) test -e resumed || while kill -0 $PPID; do sleep 0.05; done;; 5) touch reached;; esac'
start env PLAIT_JOURNAL=journal PLAIT_WORKERS=2 ./printer "$script" 8 >got 2>/dev/null
await test -e reached
await grep -q 'end 1' got
kill -KILL $!
wait $! || true
touch resumed
PLAIT_JOURNAL=journal ./printer "$script" 8 >>got 2>/dev/null
./printer plain 8 2>/dev/null | diff - got
expect_output "" env PLAIT_JOURNAL=journal ./printer "$script" 8

# On a terminal, no line has a piece of the bar left in it.
PLAIT_PROGRESS=on /usr/bin/python3 - <<'END'
import os, pty, re
pid, terminal = pty.fork()
if pid == 0:
    os.execv("./printer", ["./printer", "sleep 0.15", "6"])
text = b""
try:
    while piece := os.read(terminal, 4096):
        text += piece
except OSError:
    pass
assert os.waitpid(pid, 0)[1] == 0
assert re.search(rb"/6 .*\r\x1b\[Kbegin", text), text
*lines, bar, _ = (re.sub(rb".*\r|\x1b\[K", b"", line) for line in text.split(b"\r\n"))
assert lines == [b"%s %d" % (word, i) for i in range(6) for word in (b"begin", b"end", b"error")], text
assert bar.startswith(b"6/6"), text
END
