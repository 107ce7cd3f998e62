"""Submitted calls and streams, of 16 ns each unless a row says otherwise."""
from typing import Iterator

from harness import Bench, Row

from ._pool import TASKS, Work


def rows(bench: Bench) -> Iterator[Row]:
    for count in (10_000, 100_000):
        yield Work(bench, "submit", count).row(
            f"{count:,} submitted calls", TASKS, 1, headline=count == 100_000)
    for count, steps in ((8, 10_000), (200, 3_000)):
        yield Work(bench, "tasks", count, steps).row(
            f"{count} submitted calls of about {steps // 1000} µs", TASKS, 1.05)
    for count in (100_000, 1_000_000):
        yield Work(bench, "batches", count).row(
            f"A batched stream of {count:,} items", {"oneTBB": ("64", "256", "1024")}, 1,
            headline=count == 1_000_000)
    for count in (5_000, 50_000):
        yield Work(bench, "stream", count, 16).row(
            f"A stream of {count:,} items with a window of 16", {"oneTBB": ("pipeline",)}, 1.25,
            headline=count == 50_000)
