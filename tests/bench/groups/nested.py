"""Nested, recursive and concurrent work."""
import os
from typing import Iterator

from harness import Bench, Row, at_most, under

from ._pool import LOOPS, OURS, PLAIN, TASKS, Forms, Work

NESTING: Forms = {"libgomp": ("static", "blocks", "tasks"), "oneTBB": ("auto", "static", "blocks")}
CALLERS = 8


def rows(bench: Bench) -> Iterator[Row]:
    for outer, what in ((1, "one outer item"), (3, "three outer items")):
        for count in (500, 10_000):
            yield Work(bench, "nested", count, outer).row(
                f"Inner maps of {count:,} heavy items, in {what}", NESTING, 1.05,
                headline=(outer, count) == (1, 10_000))
    for count in (20_000, 100_000, 1_000_000):
        yield Work(bench, "sort", count).row(
            f"Quicksort of {count:,} keys", TASKS, 1.05, headline=count == 100_000)
    for number in (22, 27):
        yield Work(bench, "fibonacci", number).row(
            f"fib({number}), splitting at every call", TASKS, at_most(OURS, 1.25, PLAIN),
            headline=number == 27)
    for count in (20_000, 500_000):
        yield Work(bench, "walk", count).row(
            f"A lopsided tree with {count:,} small calls in its leaves", TASKS, 1.05)

    for count in (200, 2_000):
        work = Work(bench, "callers", count)
        yield work.row(f"{CALLERS} callers, each with 100 maps of {count:,} items", LOOPS, 1.05,
                       headline=count == 2_000)
    work = Work(bench, "callers", 200)
    yield Row(f"Threads of a process with {CALLERS} callers", "threads",
              [work.plait("threads"),
               *work.peers({peer: ("static",) for peer in LOOPS}, "threads")],
              [under(OURS, CALLERS + len(os.sched_getaffinity(0)) + 1)], rounds=1)
