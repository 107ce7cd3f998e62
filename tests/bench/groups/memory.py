"""The pool's memory at ten times each size."""
from typing import Iterator

from harness import Bench, Row, exceeds_by

from ._pool import Work

# A title, a workload, two sizes and a detail. fib(32) makes 11 times the calls of fib(27).
WORK = (("a stencil", "stencil", 750, 2_372, 0),
        ("a histogram", "histogram", 4_000_000, 40_000_000, 4096),
        ("inner maps", "nested", 10_000, 100_000, 3),
        ("quicksort", "sort", 100_000, 1_000_000, 0),
        ("fib", "fibonacci", 27, 32, 0),
        ("8 callers", "callers", 1_000, 10_000, 0),
        ("submitted calls, 100,000 at a time", "submit", 100_000, 1_000_000, 0),
        ("a batched stream", "batches", 1_000_000, 10_000_000, 0),
        ("a stream with a window of 16", "stream", 50_000, 500_000, 16),
        ("a map of tiny items", "tiny", 10_000, 100_000, 0))


def rows(bench: Bench) -> Iterator[Row]:
    for title, workload, *sizes, detail in WORK:
        small, large = (Work(bench, workload, size, detail).plait("memory", f"plait, size {size:,}")
                        for size in sizes)
        yield Row(f"Extra memory of {title}", "MiB", [small, large],
                  [exceeds_by(large.name, 1, small.name)], rounds=1)
