"""Python's filelock, with its default settings, doing what locks.c does: host|handoff PATH."""
import mmap
import os
import statistics
import sys
import time

try:
    from filelock import FileLock
except ImportError:
    print("python3-filelock is not installed", file=sys.stderr)
    sys.exit(77)

HOLD = 50e-6
HANDOFFS = 16
PAIRS = 300
ASKED, GRANTED = 0, 1


def uncontended(path: str) -> float:
    lock = FileLock(path)
    times = []
    for _ in range(21):
        start = time.monotonic()
        for _ in range(PAIRS):
            lock.acquire()
            lock.release()
        times.append((time.monotonic() - start) * 1e9 / PAIRS)
    return statistics.median(times)


def handoffs(path: str) -> float:
    shared = mmap.mmap(-1, 2)
    start = time.monotonic()
    child = os.fork()
    lock = FileLock(path)
    for turn in range(child == 0, HANDOFFS, 2):
        while shared[GRANTED] < turn:
            os.sched_yield()
        shared[ASKED] += 1
        with lock:
            shared[GRANTED] += 1
            while shared[ASKED] < min(turn + 2, HANDOFFS):
                os.sched_yield()
            end = time.monotonic() + HOLD
            while time.monotonic() < end:
                os.sched_yield()
    if child == 0:
        os._exit(0)
    if os.waitpid(child, 0)[1] != 0:
        sys.exit("the other process failed")
    return HANDOFFS / (time.monotonic() - start)


print({"host": uncontended, "handoff": handoffs}[sys.argv[1]](sys.argv[2]))
