"""A few heavy items among light ones."""
from typing import Iterator

from harness import Bench, Row, at_most

from ._balance import balance_row
from ._maps import BY_ITEM, Work


def rows(bench: Bench) -> Iterator[Row]:
    for workload, title in (("random", "Random: 20k heavy-tailed costs"),
                            ("end", "20k tiny items, a heavy 1% at the end"),
                            ("middle", "20k tiny items, a heavy 1% in the middle")):
        yield balance_row(title, Work(bench, "time", workload, 20_000))

    work = Work(bench, "time", "hundred", 1_000_000)
    yield Row("A hundred heavy items in a row among 1M tiny ones", "ms",
              [work.ideal(), work.plait(), *work.peers("auto", "blocks", "item")],
              [at_most(BY_ITEM, 1.15, "ideal")], charted=True)
