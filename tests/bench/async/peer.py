"""peer.py finish|suspend inside|outside TASKS: asyncio's tasks a second under a semaphore of 200.

Tasks are added from inside the loop, which is asyncio's best, or from another thread, as Plait's
are.
"""
import asyncio
import sys
import threading
import time
from typing import Callable

SLOTS = 200
total = 0


async def task(number: int, suspend: bool, release: Callable[[], None]) -> None:
    global total
    if suspend:
        await asyncio.sleep(0)
    total += number
    release()


async def add_inside(count: int, suspend: bool) -> None:
    slots = asyncio.Semaphore(SLOTS)
    for number in range(1, count + 1):
        await slots.acquire()
        asyncio.create_task(task(number, suspend, slots.release))
    for _ in range(SLOTS):
        await slots.acquire()


def add_outside(count: int, suspend: bool) -> None:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    slots = threading.Semaphore(SLOTS)
    for number in range(1, count + 1):
        slots.acquire()
        asyncio.run_coroutine_threadsafe(task(number, suspend, slots.release), loop)
    for _ in range(SLOTS):
        slots.acquire()


def main() -> None:
    suspend, count = sys.argv[1] == "suspend", int(sys.argv[3])
    began = time.perf_counter()
    if sys.argv[2] == "inside":
        asyncio.run(add_inside(count, suspend))
    else:
        add_outside(count, suspend)
    seconds = time.perf_counter() - began
    if total != count * (count + 1) // 2:
        sys.exit("a wrong total")
    print(count / seconds)


if __name__ == "__main__":
    main()
