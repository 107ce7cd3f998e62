"""Maps on processes."""
import os
from typing import Iterator

from harness import Bench, Contestant, Row, Skip, at_most, better

from ._maps import Work, settings

COLD, WARM = "plait fork", "plait fork.warm"


def pools(bench: Bench, work: str, pool: list[int], joblib: list[int]) -> list[Contestant]:
    """Each library with each of its chunk sizes; 0 is its own choice."""
    return [Contestant(f"{name}/chunks of {chunk or 'auto'}",
                       [*bench.script("maps/pools.py"), library, work, str(chunk)])
            for name, library, chunks in (("Pool", "pool", pool), ("joblib", "joblib", joblib))
            for chunk in chunks]


def two_items(work: Work) -> list[Contestant]:
    return [work.plait("fork", name=COLD), work.plait("fork", name=WARM, PLAIT_FORK_WARM="on"),
            Contestant("two bare forks", work.command("maps/forks.bench"))]


def rows(bench: Bench) -> Iterator[Row]:
    yield Row("A map of 2 items", "µs",
              two_items(Work(bench, "latency", "tiny", 2)) + pools(bench, "pair", [1], [1]),
              [at_most(COLD, 1.75, "two bare forks"), better(WARM, 2, "Pool")])

    yield Row("Trivial items, one call each", "ns an item",
              [Work(bench, "rate", "tiny", 1_000_000).plait("fork", name=COLD),
               *pools(bench, "trivial", [0, 20_000], [125_000])], [better(COLD, 15)], rounds=3)

    yield Row("Large results: 256 of 1 MiB", "MiB/s",
              [Contestant(COLD, [bench.program("maps/large.bench")], settings("fork")),
               *pools(bench, "large", [1, 4], [1])],
              [better(COLD, 2.5)], higher_is_better=True, rounds=3)

    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 8 * 2**30:
        raise Skip("the map from a 4 GiB caller needs a machine with 8 GiB")
    program = bench.program("processes/processes.bench")
    through, arg = [program, "through", "512"], [program, "arg", "256"]
    yield Row("512 MiB in and out", "ms",
              [Contestant(COLD, through, settings("fork")),
               Contestant("plait, no task on fork", [program, "no-task", "512"], settings("fork")),
               Contestant("plait pthreads", through, settings("pthreads"))],
              [at_most(COLD, 3, "plait pthreads")], rounds=2)

    yield Row("A job with an unchanged arg of 256 MiB", "ms",
              [Contestant(COLD, arg, settings("fork")),
               Contestant(WARM, arg, {**settings("fork"), "PLAIT_FORK_WARM": "on"})],
              [at_most(WARM, 2, COLD)], rounds=3)

    yield Row("Two items from a caller of 4 GiB", "µs",
              two_items(Work(bench, "latency", "tiny", 2, ballast_mib=4096)), rounds=1)
