"""Small maps."""
import os
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, better, exceeds_by, under

from ._maps import BATCHED, BY_ITEM, SLEEPING, SPINNING, Work, settings


def back_to_back(bench: Bench, workers: int) -> Iterator[Row]:
    crowded = workers > 2
    for count, ours, target in (
            (2, BY_ITEM, better(BY_ITEM, 1)),
            (1000, BATCHED, better(BATCHED, 2) if crowded else at_most(BATCHED, 1.3))):
        work = Work(bench, "latency", "tiny", count, workers)
        peers = work.peers("auto", "static") + (work.waiting("asleep", SLEEPING) if crowded else [])
        yield Row(f"Back-to-back maps of {count:,} tiny items, {workers} workers", "µs",
                  [work.plait(batched=ours == BATCHED), *peers], [target], charted=True)


def rows(bench: Bench) -> Iterator[Row]:
    yield from back_to_back(bench, 2)
    yield from back_to_back(bench, 8)

    work = Work(bench, "latency", "tiny", 2)
    yield Row("The openmp backend against a bare parallel region", "µs",
              [work.plait("openmp"), *work.peers("static", only=["libgomp"])],
              [at_most("plait openmp by item", 1.3)])

    work = Work(bench, "wake", "millisecond", 2)
    yield Row("Two items of 1 ms, after a sleep", "ms",
              [work.ideal(), work.plait(), *work.peers("static"),
               *work.waiting("spinning", SPINNING)],
              [at_most(BY_ITEM, 1.15, "ideal")], charted=True)

    # Having idle workers sleep would cost the peers the rows above, so they keep their defaults.
    work = Work(bench, "idle", "uniform", 1000)
    yield Row("Idle: CPU used in the 300 ms after a map, with default settings", "ms",
              [work.plait(), *work.peers("static")], [under(BY_ITEM, 0.5)], rounds=3)

    timed = [*bench.script("maps/command.py"), "101", "total", os.devnull]
    yield Row("A whole program with its first map", "ms", [
        Contestant("plait", [*timed, bench.program("maps/first.bench")], settings("pthreads")),
        Contestant("bare pthread", [*timed, bench.program("maps/bare.bench")]),
    ], [exceeds_by("plait", 1)])
