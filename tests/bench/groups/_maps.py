"""What the groups about maps share: contestants built from maps/driver.c."""
from dataclasses import dataclass
from typing import Iterable, Mapping

from harness import Bench, Contestant

# Each peer's ways to cut a loop.
SPLITS = {
    "libgomp": ("static", "blocks", "item"),
    "libomp": ("static", "blocks", "item"),
    "oneTBB": ("auto", "static", "blocks", "item"),
    "pthreadpool": ("static", "blocks", "item"),
    "rayon": ("auto", "static", "blocks", "item"),
}
# How to have a peer's idle workers sleep at once, or never.
SLEEPING = {"libgomp": {"OMP_WAIT_POLICY": "passive"}, "libomp": {"OMP_WAIT_POLICY": "passive"},
            "pthreadpool": {"POOL_YIELDS": "1"}}
SPINNING = {"libgomp": {"OMP_WAIT_POLICY": "active"}}

BY_ITEM, BATCHED = "plait pthreads by item", "plait pthreads batched"


def settings(backend: str, workers: int = 2) -> dict[str, str]:
    return {"PLAIT_BACKEND": backend, "PLAIT_WORKERS": str(workers)}


@dataclass(frozen=True)
class Work:
    """One measure of one workload. See maps/driver.c and maps/work.c."""

    bench: Bench
    measure: str
    workload: str
    count: int
    workers: int = 2
    ballast_mib: int = 0

    def command(self, program: str, split: str = "auto") -> list[str]:
        ballast = [str(self.ballast_mib)] if self.ballast_mib else []
        return [self.bench.program(program), self.measure, self.workload, str(self.count), split,
                str(self.workers), *ballast]

    def ideal(self) -> Contestant:
        return Contestant("ideal", self.command("maps/ideal.bench"))

    def plait(self, backend: str = "pthreads", batched: bool = False, name: str = "",
              **env: str) -> Contestant:
        return Contestant(name or f"plait {backend} {'batched' if batched else 'by item'}",
                          self.command("maps/plait.bench", "auto" if batched else "item"),
                          {**settings(backend, self.workers), **env})

    def both(self, backend: str = "pthreads") -> list[Contestant]:
        return [self.plait(backend), self.plait(backend, batched=True)]

    def peers(self, *splits: str, only: Iterable[str] = SPLITS) -> list[Contestant]:
        return [Contestant(f"{peer}/{split}", self.command(f"peers/{peer}", split))
                for peer in only for split in SPLITS[peer] if split in splits]

    def waiting(self, how: str, envs: Mapping[str, Mapping[str, str]]) -> list[Contestant]:
        return [Contestant(f"{peer}/static, {how}", self.command(f"peers/{peer}", "static"), env)
                for peer, env in envs.items()]
