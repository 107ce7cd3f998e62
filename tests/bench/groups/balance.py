"""Even and uneven items."""
from typing import Iterator

from harness import Bench, Row

from ._balance import balance_row
from ._maps import Work


def rows(bench: Bench) -> Iterator[Row]:
    for workload, title in (("uniform", "Uniform: 20k items of 10 µs"),
                            ("linear", "Linear: cost grows with the index"),
                            ("front", "Front: the first 1% holds 90% of the work")):
        yield balance_row(title, Work(bench, "time", workload, 20_000), with_fork=True)
