"""A Python lock, with its default settings, doing what locks.c does: host|handoff PLACE.

It is redis-py's if PLACE is a server's URL, and otherwise filelock's on that path.
"""
import mmap
import os
import statistics
import sys
import time
from typing import Any

HOLD = 50e-6
HANDOFFS = 16
PAIRS = 20
ASKED, GRANTED = 0, 1


def make_lock(place: str) -> Any:
    try:
        if place.startswith("redis://"):
            from redis import Redis
            return Redis.from_url(place, password=os.environ["PLAIT_REMOTE_PASSWORD"]).lock("bench")
        from filelock import FileLock
        return FileLock(place)
    except ImportError as error:
        print(f"python3-{error.name} is not installed", file=sys.stderr)
        sys.exit(77)


def uncontended(place: str) -> float:
    lock = make_lock(place)
    times = []
    for _ in range(401):
        start = time.monotonic()
        for _ in range(PAIRS):
            lock.acquire()
            lock.release()
        times.append((time.monotonic() - start) * 1e9 / PAIRS)
    return statistics.median(times)


def handoffs(place: str) -> float:
    shared = mmap.mmap(-1, 2)
    start = time.monotonic()
    child = os.fork()
    lock = make_lock(place)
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
