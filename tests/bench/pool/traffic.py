"""What one job costs all its threads, from valgrind's trace:  PROGRAM WORKERS lines|calls

`lines` counts the accesses that would move a cache line between cores if each thread had its own:
a read of a line that another thread has written since, or a write to one that another has.
`calls` counts system calls, but not those for the time, which need none outside valgrind.
"""
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable

LINE = 64
SWITCH = re.compile(rb"SCHED\[(\d+)\]: +acquired lock")
CALL = re.compile(rb"SYSCALL\[\d+,\d+\]\(\d+\) (?!\.\.\.|sys_clock_gettime)")


def count(trace: Iterable[bytes]) -> dict[str, int]:
    holders: dict[int, set[int]] = {}
    written: set[int] = set()
    counts = {"lines": 0, "calls": 0}
    thread = marker = marks = 0
    for text in trace:
        if text.startswith((b" L ", b" S ", b" M ")):
            address = int(text[3:text.index(b",")], 16)
            writes = not text.startswith(b" L")
            marks += writes and address == marker
            have = holders.setdefault(address // LINE, set())
            moves = bool(have - {thread}) if writes else (
                thread not in have and address // LINE in written)
            counts["lines"] += moves and marks == 1
            if writes:
                have.clear()
                written.add(address // LINE)
            have.add(thread)
        elif switch := SWITCH.search(text):
            thread = int(switch[1])
        elif found := re.search(rb"marker 0x([0-9a-f]+)", text):
            marker = int(found[1], 16)
        elif marks == 1 and CALL.match(text):
            counts["calls"] += 1
    if marks != 2:
        sys.exit("the trace lacks the program's marks")
    return counts


def main(program: str, workers: str, what: str) -> None:
    if shutil.which("valgrind") is None:
        print("valgrind is missing", file=sys.stderr)
        sys.exit(77)
    command = ["valgrind", "--tool=lackey", "--basic-counts=no", "--trace-sched=yes",
               "--fair-sched=yes", "--log-fd=1",
               "--trace-mem=yes", "--trace-syscalls=yes", program, workers]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as traced:
        assert traced.stdout is not None
        counts = count(line for line in traced.stdout if not line.startswith(b"I "))
    if traced.returncode != 0:
        sys.exit(f"{program} ended with status {traced.returncode}")
    print(counts[what])


if __name__ == "__main__":
    main(*sys.argv[1:])
