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
