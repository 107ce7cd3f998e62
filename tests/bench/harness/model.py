"""Rows, contestants and targets."""
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Mapping, Sequence


class Skip(Exception):
    """Raised by a group that cannot run here, with the reason."""


@dataclass(frozen=True)
class Bench:
    """Where things are."""

    source: Path
    build: Path
    bindir: Path
    scratch: Path

    def program(self, name: str) -> str:
        """A built program, by its path under tests/bench."""
        return str(self.build / "tests" / "bench" / name)

    def script(self, name: str) -> list[str]:
        """The command for a Python contestant, by its path under tests/bench."""
        return [sys.executable, str(self.source / "tests" / "bench" / name)]


@dataclass(frozen=True)
class Contestant:
    """A command that checks its own result, and prints one number on its last line.

    Of the names "x/a" and "x/b", which are settings of one contestant "x", the best counts.
    """

    name: str
    command: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def family(self) -> str:
        return self.name.partition("/")[0]


@dataclass(frozen=True)
class Target:
    """A bound on `subject`, relative to the best of `against`; if that is empty, of the peers."""

    kind: Literal["at_most", "better", "exceeds_by", "under"]
    subject: str
    limit: float
    against: tuple[str, ...] = ()


def at_most(subject: str, times: float, *against: str) -> Target:
    """`subject` is no more than `times` worse."""
    return Target("at_most", subject, times, against)


def better(subject: str, times: float, *against: str) -> Target:
    """`subject` is at least `times` better."""
    return Target("better", subject, times, against)


def exceeds_by(subject: str, amount: float, *against: str) -> Target:
    """`subject` is no more than `amount` higher, in the row's unit."""
    return Target("exceeds_by", subject, amount, against)


def under(subject: str, amount: float) -> Target:
    """`subject` is no more than `amount`, in the row's unit."""
    return Target("under", subject, amount)


@dataclass(frozen=True)
class Row:
    """One workload, and who runs it."""

    title: str
    unit: str
    contestants: Sequence[Contestant]
    targets: Sequence[Target] = ()
    higher_is_better: bool = False
    rounds: int = 5
    timeout: float = 60
    charted: bool = False
    headline: bool = False


def is_ours(name: str) -> bool:
    return name.startswith("plait")


def is_peer(name: str) -> bool:
    return not is_ours(name) and name not in ("ideal", "one thread")
