"""The object store and the event loop."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, better, exceeds_by, under


def store_rows(bench: Bench) -> Iterator[Row]:
    program = bench.program("async/store.bench")
    alone, beside = "plait", "plait, second reader"
    for kind, title in [("id", "by id"), ("name", "by name"), ("worker", "per worker")]:
        contestants = [
            Contestant(alone, [program, kind, "alone"]),
            Contestant(beside, [program, kind, "beside"]),
        ]
        if kind == "name":
            contestants += [
                Contestant("locked table", [program, "locked", "alone"]),
                Contestant("locked table, second reader", [program, "locked", "beside"]),
            ]
        yield Row(f"Store hit and release, {title}", "ns", contestants,
                  [under(alone, 50), at_most(beside, 1.1, alone)])


def loop_rows(bench: Bench) -> Iterator[Row]:
    program, peer = bench.program("async/loop.bench"), bench.script("async/peer.py")
    for kind, title in [("finish", "finish at once"), ("suspend", "suspend once")]:
        yield Row(f"Loop tasks that {title}, 200 at a time", "tasks/s", [
            Contestant("plait", [program, kind, "1000000"]),
            Contestant("asyncio/added inside", [*peer, kind, "inside", "30000"]),
            Contestant("asyncio/added by a thread", [*peer, kind, "outside", "10000"]),
        ], [better("plait", 10, "asyncio")], higher_is_better=True)
    yield Row("Peak memory of the loop", "MiB", [
        Contestant("plait, 100k tasks", [program, "suspend", "100000", "memory"]),
        Contestant("plait, 10M tasks", [program, "suspend", "10000000", "memory"]),
    ], [exceeds_by("plait, 10M tasks", 1, "plait, 100k tasks")], rounds=1)


def rows(bench: Bench) -> Iterator[Row]:
    yield from store_rows(bench)
    yield from loop_rows(bench)
