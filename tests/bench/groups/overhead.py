"""The cost of a job and of a call."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, under

from ._pool import LOOPS, OURS, SETTINGS, Work


def rows(bench: Bench) -> Iterator[Row]:
    yield Work(bench, "tiny", 2).row("A map of 2 tiny items", LOOPS, at_most(OURS, 0.5, "oneTBB"),
                                     headline=True)
    for count, limit in ((100, 1), (1_000, 1), (10_000, 1.05)):
        yield Work(bench, "tiny", count).row(f"A map of {count:,} tiny items", LOOPS, limit,
                                             headline=count == 1_000, wide=count == 10_000)

    counter = [*bench.script("pool/instructions.py"), bench.program("pool/calls.bench")]
    yield Row("Instructions for a map of 2 tiny items", "instructions",
              [Contestant(OURS, [*counter, "plain", "2", "10000", "job"], SETTINGS),
               Contestant("plait, with arrays that swap", [*counter, "swap", "2", "10000", "job"],
                          SETTINGS)],
              [under(OURS, 400)], rounds=1)
    # Only the caller's instructions are counted, so it must make every call.
    alone = {**SETTINGS, "PLAIT_WORKERS": "1"}
    names = {"plain": "plait, plain", "token": "plait, with a token",
             "reduce": "plait, in a reduction"}
    yield Row("Instructions for a call, with its function and its `combine`", "instructions",
              [Contestant(name, [*counter, kind, "100000", "1", "item"], alone)
               for kind, name in names.items()],
              [at_most(names[kind], 2, names["plain"]) for kind in ("token", "reduce")], rounds=1)
