"""MPI, with two workers on one machine."""
from typing import Iterator

from harness import Bench, Contestant, Row, under

IDEAL_MS = 500


def rows(bench: Bench) -> Iterator[Row]:
    def plait(what: str) -> Contestant:
        command = [str(bench.source / "tests/bench/dir/mpi.sh"), bench.program("dir/mpi.bench")]
        trees = {"TOP_SRCDIR": str(bench.source), "TOP_BUILDDIR": str(bench.build)}
        return Contestant("plait mpi", [*command, what], trees)

    yield Row(f"1,000 items of 1 ms (ideal: {IDEAL_MS})", "ms", [plait("items")],
              [under("plait mpi", round(IDEAL_MS / 0.9))], rounds=3)
    yield Row("Round trip of one item", "us", [plait("trip")], [], rounds=3)
    yield Row("CPU use of an idle rank", "%", [plait("idle")], [under("plait mpi", 5)], rounds=3)
