"""What a job costs on many cores, by counts that need no such machine."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most

# From 64 workers to 256, P log P grows by this much.
GROWTH = 256 * 8 / (64 * 6)


def rows(bench: Bench) -> Iterator[Row]:
    counter = [*bench.script("pool/traffic.py"), bench.program("pool/wide.bench")]
    few, many = "plait, 64 workers", "plait, 256 workers"
    for what, title in (("lines", "Cache lines that move"), ("calls", "System calls")):
        yield Row(f"{title} to start and end a map on all its workers", what,
                  [Contestant(few, [*counter, "64", what]),
                   Contestant(many, [*counter, "256", what])],
                  [at_most(many, GROWTH, few)], rounds=1)
