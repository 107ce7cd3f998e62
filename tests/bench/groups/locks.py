"""Locks on one machine."""
from typing import Iterator

from harness import Bench, Contestant, Row, at_most, better

PRIMITIVES = [("pthreads", "mutex", "pthread mutex"), ("openmp", "omp", "omp_lock_t"),
              ("fork", "robust", "robust shared mutex")]


def rows(bench: Bench) -> Iterator[Row]:
    program = bench.program("locks/locks.bench")
    for backend, mode, primitive in PRIMITIVES:
        if (bench.build / "modules" / f"plait-{backend}.la").exists():
            yield Row(f"Uncontended workers' lock on {backend}", "ns", [
                Contestant("plait", [program, "workers"], {"PLAIT_LOCK_WORKERS": backend}),
                Contestant(primitive, [program, mode]),
            ], [at_most("plait", 2, primitive)])
            settings = {"PLAIT_LOCK_WORKERS": backend}
            yield Row(f"Uncontended workers' reader on {backend}", "ns", [
                Contestant("plait reader", [program, "read-workers"], settings),
                Contestant("plait writer", [program, "workers"], settings),
                Contestant("pthread_rwlock_t", [program, "rwlock"]),
            ], [at_most("plait reader", 2, "plait writer")])
    for backend in ("flock", "dir"):
        settings = {"PLAIT_LOCK_HOST": backend, "PLAIT_LOCK_DIR": str(bench.scratch / backend)}
        yield Row(f"Uncontended reader on {backend}", "ns", [
            Contestant("plait reader", [program, "read-host"], settings),
            Contestant("plait writer", [program, "host"], settings),
        ], [at_most("plait reader", 2, "plait writer")], rounds=3)
    yield Row("A workers' lock for each of a million keys", "ns", [
        Contestant("plait, last keys", [program, "last-keys"]),
        Contestant("plait, first keys", [program, "first-keys"]),
    ], [at_most("plait, last keys", 1, "plait, first keys")], rounds=3)

    def on_a_file(mode: str) -> list[Contestant]:
        path = str(bench.scratch / "bench.lock")
        return [
            Contestant("plait flock", [program, mode], {"PLAIT_LOCK_DIR": str(bench.scratch)}),
            Contestant("filelock", [*bench.script("locks/peer.py"), mode, path]),
        ]

    yield Row("Uncontended host lock", "ns", on_a_file("host"),
              [better("plait flock", 3, "filelock")])
    yield Row("Hand-offs of a host lock between two processes", "1/s", on_a_file("handoff"),
              [better("plait flock", 100, "filelock")], higher_is_better=True, rounds=3)
