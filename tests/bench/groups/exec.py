"""Maps on fresh processes."""
import os
from typing import Iterator

from harness import Bench, Contestant, Row, Skip, at_most, better

from ._maps import settings

EXEC, WARM = "plait exec", "plait fork.warm"


def warm_row(bench: Bench, title: str, work: str, chunks: list[int]) -> Row:
    command = [bench.program("processes/processes.bench"), work]
    peers = [Contestant(f"{name}/chunks of {chunk}",
                        [*bench.script("maps/pools.py"), library, work, str(chunk)])
             for name, library in (("spawned Pool", "spawned"), ("joblib loky", "joblib"))
             for chunk in chunks]
    return Row(title, "µs",
               [Contestant(EXEC, command, settings("exec")),
                Contestant(WARM, command, {**settings("fork"), "PLAIT_FORK_WARM": "on"}), *peers],
               [at_most(EXEC, 1.5, WARM), better(EXEC, 5)], rounds=3)


def rows(bench: Bench) -> Iterator[Row]:
    program = bench.program("processes/processes.bench")
    first = Contestant(EXEC, [program, "first"], settings("exec"))
    yield Row("A first job of 2 items", "µs",
              [first, Contestant("two bare starts", [program, "starts"])],
              [at_most(EXEC, 1.5, "two bare starts")], rounds=41)

    yield warm_row(bench, "A warm job of 2 items", "pair", [1])
    yield warm_row(bench, "A warm job of 8 results of 1 MiB", "results", [1, 4])

    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 8 * 2**30:
        raise Skip("the job from a 4 GiB caller needs a machine with 8 GiB")
    # Both have written more than the caches hold, so that only their size differs.
    small, large = "plait exec, from 64 MiB", "plait exec, from 4 GiB"
    yield Row("A first job of 2 items from a large caller", "µs",
              [Contestant(large, [program, "first", "4096"], settings("exec")),
               Contestant(small, [program, "first", "64"], settings("exec"))],
              [at_most(large, 1.2, small)])
