"""Repeated maps and reductions."""
from typing import Iterator

from harness import Bench, Row

from ._pool import LOOPS, Work


def rows(bench: Bench) -> Iterator[Row]:
    for side in (80, 240, 750):
        yield Work(bench, "stencil", side).row(
            f"Stencil: a step over the rows of a grid of {side} × {side}",
            {**LOOPS, "pthreadpool": ("static", "blocks", "item")}, 1.05, headline=side != 750)
    for nodes in (2_000, 50_000):
        yield Work(bench, "sparse", nodes).row(
            f"Sparse: a step over {nodes:,} rows of uneven length", LOOPS, 1.05)
    for count in (20_000, 1_000_000):
        yield Work(bench, "solver", count).row(
            f"Solver: a map and then a sum of {count:,} values", LOOPS, 1.05, wide=True)
    yield Work(bench, "phases", 256).row(
        "Phases: one long and two short maps of 256 items, through one function", LOOPS, 1.05)
    for bins in (256, 4096):
        for count in (400_000, 4_000_000):
            yield Work(bench, "histogram", count, bins).row(
                f"Histogram: {count:,} samples into {bins:,} bins",
                {**LOOPS, "pthreadpool": ("static",)}, 1.05,
                headline=(count, bins) == (4_000_000, 4096))
