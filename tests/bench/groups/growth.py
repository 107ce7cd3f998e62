"""Ten times the items, and many workers."""
import math
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, exceeds_by

from ._maps import Work, settings


def name(backend: str, count: int) -> str:
    return f"plait {backend}, {count:,} items"


def sized(bench: Bench, title: str, kind: str, batch: str, measure: str,
          counts: tuple[int, int]) -> Row:
    backends = ("pthreads", "fork")
    program = bench.program("maps/growth.bench")
    contestants = [Contestant(name(backend, count), [program, kind, measure, str(count), batch],
                              settings(backend)) for backend in backends for count in counts]
    pairs = [(name(backend, counts[1]), name(backend, counts[0])) for backend in backends]
    if measure == "time":
        return Row(f"Time of {title}", "ns an item", contestants,
                   [at_most(large, 1.15, small) for large, small in pairs], rounds=3)
    # A longer job touches more of a transport's buffers, whose size is fixed.
    return Row(f"The caller's extra memory in {title}", "MiB", contestants,
               [exceeds_by(large, slack, small) for slack, (large, small) in zip((1, 4), pairs)],
               rounds=1)


def steals(bench: Bench) -> Row:
    def who(workers: int, count: int) -> str:
        return f"plait, {workers} workers, {count:,} items"

    crews, counts = (64, 256), (50_000, 5_000_000)
    program = bench.program("maps/steals.bench")
    logs = math.log(counts[1]) / math.log(counts[0])
    return Row("Steals in a map, which may grow as workers × log(items)", "steals",
               [Contestant(who(workers, count), [program, str(workers), str(count)])
                for workers in crews for count in counts],
               [*(at_most(who(crews[1], count), 4, who(crews[0], count)) for count in counts),
                *(at_most(who(crew, counts[1]), logs, who(crew, counts[0])) for crew in crews)],
               rounds=3)


def rows(bench: Bench) -> Iterator[Row]:
    for workload in ("uniform", "linear", "front"):
        small, large = (Work(bench, "rate", workload, count).plait(name=name("pthreads", count))
                        for count in (20_000, 200_000))
        yield Row(f"Time of {workload.title()}", "ns an item", [small, large],
                  [at_most(large.name, 1.15, small.name)], rounds=1)

    for measure in ("time", "memory"):
        yield sized(bench, "a map by item", "map", "0", measure, (10**7, 10**8))
        yield sized(bench, "a batched map", "map", "auto", measure, (10**7, 10**8))
        yield sized(bench, "a reduction", "reduce", "64", measure, (10**7, 10**8))
        yield sized(bench, "a stream by item", "stream", "0", measure, (10**5, 10**6))
    yield sized(bench, "a batched stream", "stream", "256", "memory", (10**6, 10**8))

    yield steals(bench)
