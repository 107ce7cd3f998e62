"""Python's process pools, with 2 warm workers.

Usage: pool|spawned|joblib pair|trivial|large|results CHUNK
"""
import contextlib
import itertools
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
def with_pool(chunk: int, method: str = "fork") -> Iterator[Mapper]:
    with multiprocessing.get_context(method).Pool(WORKERS) as pool:
        yield lambda function, items: pool.map(function, items, chunk or None)


def map_slice(function: Callable[[int], Any], items: range) -> list[Any]:
    return list(map(function, items))


@contextlib.contextmanager
def with_joblib(chunk: int) -> Iterator[Mapper]:
    try:
        import joblib
    except ImportError:
        print("joblib is missing", file=sys.stderr)
        sys.exit(77)

    # Its own `batch_size` still wraps and pickles each item, so each task gets a slice.
    def mapper(function: Callable[[int], Any], items: range) -> list[Any]:
        slices = parallel(joblib.delayed(map_slice)(function, items[at:at + chunk])
                          for at in range(0, len(items), chunk))
        return list(itertools.chain.from_iterable(slices))

    with joblib.Parallel(WORKERS, batch_size=1) as parallel:
        yield mapper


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
    with (with_joblib(int(chunk)) if library == "joblib" else
          with_pool(int(chunk), "spawn" if library == "spawned" else "fork")) as mapper:
        seconds(mapper, trivial, max(8, 2 * int(chunk)), 3)
        if work == "pair":
            print(seconds(mapper, trivial, 2, 101) * 1e6)
        elif work == "results":
            print(seconds(mapper, large, 8, 15) * 1e6)
        elif work == "trivial":
            count = 1_000_000
            print(seconds(mapper, trivial, count, 1) * 1e9 / count)
        else:
            print(256 / seconds(mapper, large, 256, 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
