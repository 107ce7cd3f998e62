"""Python's process pools, with 2 warm workers:  pool|joblib pair|trivial|large CHUNK"""
import contextlib
import multiprocessing
import statistics
import sys
import time
from typing import Any, Callable, Iterator

WORKERS = 2
Mapper = Callable[[Callable[[int], Any], range], list[Any]]


def trivial(item: int) -> int:
    return item + 1


def large(item: int) -> bytes:
    return bytes([item % 251]) * 2**20


@contextlib.contextmanager
def with_pool(chunk: int) -> Iterator[Mapper]:
    with multiprocessing.get_context("fork").Pool(WORKERS) as pool:
        yield lambda function, items: pool.map(function, items, chunk or None)


@contextlib.contextmanager
def with_joblib(chunk: int) -> Iterator[Mapper]:
    try:
        import joblib
    except ImportError:
        print("joblib is missing", file=sys.stderr)
        sys.exit(77)
    with joblib.Parallel(WORKERS, batch_size=chunk or "auto") as parallel:
        yield lambda function, items: list(parallel(map(joblib.delayed(function), items)))


def seconds(mapper: Mapper, function: Callable[[int], Any], count: int, repeats: int) -> float:
    samples = []
    for _ in range(repeats):
        start = time.perf_counter()
        results = mapper(function, range(count))
        samples.append(time.perf_counter() - start)
        if len(results) != count or any(got != function(i) for i, got in enumerate(results)):
            sys.exit("a result is wrong")
    return statistics.median(samples)


def main(library: str, work: str, chunk: str) -> None:
    with {"pool": with_pool, "joblib": with_joblib}[library](int(chunk)) as mapper:
        seconds(mapper, trivial, 8, 3)
        if work == "pair":
            print(seconds(mapper, trivial, 2, 101) * 1e6)
        elif work == "trivial":
            count = 1_000_000 if library == "pool" else 30_000
            print(seconds(mapper, trivial, count, 1) * 1e9 / count)
        else:
            print(256 / seconds(mapper, large, 256, 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
