"""What the groups about the pool share: contestants built from pool/driver.c."""
from dataclasses import dataclass
from typing import Mapping, Sequence

from harness import Bench, Contestant, Row, Target, at_most

OURS, PLAIN = "plait pthreads", "one thread"
# The same for every row.
SETTINGS = {"PLAIT_BACKEND": "pthreads", "PLAIT_WORKERS": "2", "PLAIT_NESTED": "shared"}

Forms = Mapping[str, Sequence[str]]
LOOPS: Forms = {"libgomp": ("static", "blocks"), "oneTBB": ("auto", "static", "affinity", "blocks"),
                "pthreadpool": ("static", "blocks")}
TASKS: Forms = {"libgomp": ("tasks",), "oneTBB": ("tasks",)}


@dataclass(frozen=True)
class Work:
    """One size of one workload. See pool/workloads.c."""

    bench: Bench
    workload: str
    size: int
    detail: int = 0

    def command(self, program: str, form: str, measure: str) -> list[str]:
        return [self.bench.program(program), measure, form, self.workload, str(self.size),
                str(self.detail)]

    def plait(self, measure: str = "time", name: str = OURS) -> Contestant:
        return Contestant(name, self.command("pool/plait.bench", "-", measure), SETTINGS)

    def wide(self) -> Contestant:
        """No target uses it. It shows how much of a loss is due to the number of calls."""
        return Contestant("plait, wide batches", self.command("pool/plait.bench", "wide", "time"),
                          SETTINGS)

    def plain(self) -> Contestant:
        return Contestant(PLAIN, self.command("pool/plain.bench", "-", "time"))

    def peers(self, forms: Forms, measure: str = "time") -> list[Contestant]:
        return [Contestant(f"{peer}/{form}", self.command(f"peers/pool/{peer}", form, measure))
                for peer in forms for form in forms[peer]]

    def row(self, title: str, forms: Forms, limit: float | Target, headline: bool = False,
            wide: bool = False) -> Row:
        target = limit if isinstance(limit, Target) else at_most(OURS, limit)
        plain = [self.plain()] if PLAIN in target.against else []
        ours = [self.plait(), self.wide()] if wide else [self.plait()]
        return Row(title, "µs", [*ours, *plain, *self.peers(forms)], [target],
                   charted=headline, headline=headline)
