"""ssh, with two workers behind an OpenSSH server on loopback."""
from typing import Iterator

from harness import Bench, Contestant, Row, under

IDEAL_MS = 500


def rows(bench: Bench) -> Iterator[Row]:
    def plait(what: str) -> Contestant:
        # MPI's contestant runs on whichever backend it is given, and connects before it times.
        command = [str(bench.source / "tests/bench/ssh/ssh.sh"), bench.program("dir/mpi.bench")]
        trees = {"TOP_SRCDIR": str(bench.source), "TOP_BUILDDIR": str(bench.build)}
        return Contestant("plait ssh", [*command, what], trees)

    yield Row(f"1,000 items of 1 ms, once connected (ideal: {IDEAL_MS})", "ms", [plait("items")],
              [under("plait ssh", round(IDEAL_MS * 1.1))], rounds=3)
    yield Row("Round trip of one item", "us", [plait("trip")], [], rounds=3)
