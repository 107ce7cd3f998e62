"""The journal."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, exceeds_by, under

from ._maps import settings

BACKENDS = ("pthreads", "fork")


def rows(bench: Bench) -> Iterator[Row]:
    def run(name: str, backend: str, mode: str, kind: str, count: int, micros: int) -> Contestant:
        return Contestant(name, [bench.program("journal/journal.bench"), mode, kind, str(count),
                                 str(micros), str(bench.scratch / "journal")], settings(backend))

    def pairs(kind: str, count: int, micros: int) -> list[Contestant]:
        return [run(f"plait {backend}{suffix}", backend, mode, kind, count, micros)
                for backend in BACKENDS for mode, suffix in (("off", ""), ("record", ", journal"))]

    yield Row("Recording a map of 1 ms items", "ns an item", pairs("map", 1000, 1000),
              [at_most(f"plait {backend}, journal", 1.05, f"plait {backend}")
               for backend in BACKENDS], rounds=3)

    for kind, title in (("map", "map"), ("reduce", "reduction"), ("stream", "stream")):
        yield Row(f"Recording a {title} of small items", "ns an item", pairs(kind, 1_000_000, 0),
                  [exceeds_by(f"plait {backend}, journal", 1000, f"plait {backend}")
                   for backend in BACKENDS], rounds=3)

    small, large = "plait, 1M items", "plait, 10M items"
    yield Row("Taking up a whole map", "ns an item",
              [run(small, "pthreads", "resume", "map", 10**6, 0),
               run(large, "pthreads", "resume", "map", 10**7, 0)],
              [at_most(large, 1.15, small)], rounds=3)
    yield Row("Extra memory for taking up 76 MiB of results", "MiB",
              [run(large, "pthreads", "memory", "map", 10**7, 0)], [under(large, 16)], rounds=1)

    few, many = "plait, 5,000 calls", "plait, 50,000 calls"
    yield Row("Taking up submitted calls of one task", "ns a call",
              [run(few, "pthreads", "resume", "submit", 5000, 0),
               run(many, "pthreads", "resume", "submit", 50_000, 0)],
              [at_most(many, 1.5, few)], rounds=3)
