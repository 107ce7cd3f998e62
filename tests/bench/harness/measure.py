"""Runs a row's contestants in turn."""
import contextlib
import math
import os
import signal
import statistics
import subprocess
import time
from dataclasses import dataclass, field
from typing import Optional

from .model import Contestant, Row, Skip

SKIPPED = 77
# A run is disturbed if the host took more than this share of the machine's CPU time.
MAX_STOLEN = 0.02
# After two rounds, a setting this much worse than its contestant's best runs no more.
HOPELESS = 1.15


class Failure(Exception):
    """A contestant crashed, hung or gave a wrong result."""


@dataclass
class Samples:
    """What one contestant's runs gave."""

    contestant: Contestant
    clean: list[float] = field(default_factory=list)
    disturbed: list[float] = field(default_factory=list)
    skipped: Optional[str] = None
    failed: Optional[str] = None

    @property
    def values(self) -> list[float]:
        return self.clean or self.disturbed


def stolen_seconds() -> float:
    with open("/proc/stat", encoding="ascii") as stat:
        return int(stat.readline().split()[8]) / os.sysconf("SC_CLK_TCK")


def last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]


def run_once(contestant: Contestant, timeout: float) -> float:
    try:
        process = subprocess.Popen(
            contestant.command, env={**os.environ, **contestant.env}, stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE, errors="replace",
            start_new_session=True)
    except FileNotFoundError:
        raise Skip(f"{os.path.basename(contestant.command[0])} is missing") from None
    with process:
        try:
            out, err = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise Failure(f"no result in {timeout:g} s") from None
        finally:
            # A worker that outlived its contestant would slow the next one.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode == SKIPPED:
        raise Skip(last_line(err))
    if process.returncode != 0:
        raise Failure(f"exit status {process.returncode}: {last_line(err)}")
    with contextlib.suppress(ValueError):
        if math.isfinite(value := float(last_line(out))):
            return value
    raise Failure(f"printed {last_line(out)!r}, not a number")


def sample(samples: Samples, row: Row) -> None:
    """Adds a run. Disturbed ones are repeated, up to the row's number of rounds in all."""
    while True:
        stolen, start = stolen_seconds(), time.monotonic()
        value = run_once(samples.contestant, row.timeout)
        capacity = (time.monotonic() - start) * (os.cpu_count() or 1)
        if stolen_seconds() - stolen <= MAX_STOLEN * capacity:
            samples.clean.append(value)
            return
        samples.disturbed.append(value)
        if len(samples.disturbed) > row.rounds:
            return


def contenders(running: list[Samples], row: Row) -> list[Samples]:
    def cost(samples: Samples) -> float:
        return 1 / max(max(samples.values), 1e-12) if row.higher_is_better else min(samples.values)

    def best(family: str) -> float:
        return min(cost(other) for other in running if other.contestant.family == family)

    named = {name for target in row.targets for name in (target.subject, *target.against)}
    return [samples for samples in running if samples.contestant.name in named
            or cost(samples) - best(samples.contestant.family)
            <= (HOPELESS - 1) * abs(best(samples.contestant.family))]


def measure(row: Row) -> list[Samples]:
    everyone = [Samples(contestant) for contestant in row.contestants]
    running = everyone
    for turn in range(row.rounds):
        # Nobody always follows the same neighbour.
        for samples in running if turn % 2 == 0 else reversed(running):
            try:
                sample(samples, row)
            except Skip as reason:
                samples.skipped = str(reason)
            except Failure as reason:
                samples.failed = str(reason)
        running = [each for each in running if each.skipped is None and each.failed is None]
        if turn == 1:
            running = contenders(running, row)
    return everyone


def spread(values: list[float]) -> float:
    """The interquartile range, as a share of the median."""
    if len(values) < 2 or statistics.median(values) == 0:
        return 0
    low, middle, high = statistics.quantiles(values, n=4, method="inclusive")
    return (high - low) / abs(middle)
