"""plait map, against xargs and GNU parallel."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, better

COUNT = 3000


def rows(bench: Bench) -> Iterator[Row]:
    def contestant(name: str, what: str, count: int, *command: str) -> Contestant:
        return Contestant(name, [*bench.script("maps/lines.py"), what, str(count), *command])

    plait = (str(bench.bindir / "plait"), "map", "-j2", "--", "echo")
    yield Row(f"{COUNT:,} trivial commands, two at a time", "ms", [
        contestant("plait map", "time", COUNT, *plait),
        contestant("xargs", "time", COUNT, "xargs", "-P2", "-n1", "echo"),
        contestant("GNU parallel", "time", COUNT, "parallel", "-j2", "echo"),
    ], [at_most("plait map", 1.1, "xargs"), better("plait map", 5, "GNU parallel")],
        rounds=3, timeout=120)
    yield Row("Peak memory of plait map, at ten times the lines", "KiB", [
        contestant("plait 3,000 lines", "memory", COUNT, *plait),
        contestant("plait 30,000 lines", "memory", 10 * COUNT, *plait),
    ], [at_most("plait 30,000 lines", 1.1, "plait 3,000 lines")], rounds=1, timeout=120)
