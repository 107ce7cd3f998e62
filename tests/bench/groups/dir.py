"""Leases on a file system."""
from typing import Iterator

from harness import Bench, Contestant, Row, under


def rows(bench: Bench) -> Iterator[Row]:
    program = bench.program("dir/dir.bench")
    path = str(bench.scratch / "lease")
    yield Row("Takeover from a killed local holder, worst of 5", "ms", [
        Contestant("plait dir", [program, "takeover", path]),
    ], [under("plait dir", 100)], rounds=3)
    yield Row("Uncontended acquire and release on a local disk", "us", [
        Contestant("plait dir", [program, "cycle", path]),
    ], [])
