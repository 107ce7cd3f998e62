"""Tiny items."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, better

from ._maps import BATCHED, BY_ITEM, Work, settings


def rows(bench: Bench) -> Iterator[Row]:
    work = Work(bench, "time", "tiny", 10_000_000)
    yield Row("Tiny: 10M items of 2 ns, batched", "ms",
              [work.ideal(), work.plait(batched=True), work.plait("openmp", batched=True),
               *work.peers("static", "blocks")],
              [at_most(BATCHED, 1.05), at_most(BATCHED, 1.1, "ideal")], charted=True)
    lambdas = Contestant("plait.hpp", work.command("maps/lambda.bench"), settings("pthreads"))
    yield Row("Tiny, with a C++ lambda", "ms",
              [lambdas, work.plait(batched=True),
               *work.peers("auto", "static", "blocks", only=["oneTBB"])],
              [at_most("plait.hpp", 1.05, BATCHED), at_most("plait.hpp", 1.05)])
    yield Row("Tiny, with one call for each item", "ms",
              [work.plait(), *work.peers("item", only=["pthreadpool"])],
              [better(BY_ITEM, 1.8, "pthreadpool")])

    work = Work(bench, "nested", "tiny", 64_000)
    yield Row("Nested: 64 maps of 1,000 tiny items", "µs",
              [work.ideal(), work.plait(batched=True),
               *work.peers("auto", "static", only=["libgomp", "libomp", "oneTBB", "rayon"])],
              [at_most(BATCHED, 1.15)], charted=True)

    work = Work(bench, "time", "tiny", 20_000_000)
    for batched, how in ((True, "batched"), (False, "by item")):
        yield Row(f"The progress bar on 20M tiny items, {how}", "ms",
                  [work.plait(batched=batched, name=f"plait, bar {bar}", PLAIT_PROGRESS=bar)
                   for bar in ("on", "off")],
                  [at_most("plait, bar on", 1.02, "plait, bar off")], rounds=7)

    reduce = bench.program("maps/reduce.bench")
    yield Row("Reduce: the sum of 100M doubles", "ms", [
        Contestant("plait pthreads", [reduce, "plait", "100000000"], settings("pthreads")),
        Contestant("OpenMP reduction", [reduce, "openmp", "100000000"], {"OMP_NUM_THREADS": "2"}),
    ], [at_most("plait pthreads", 1.1)], rounds=3)
