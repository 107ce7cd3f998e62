"""Turns samples into medians and verdicts, in the shape that results.json has."""
import statistics
from typing import Literal, Optional, Sequence, TypedDict

from .measure import Samples, spread
from .model import Row, Target, is_peer


class Score(TypedDict):
    name: str
    command: list[str]
    env: dict[str, str]
    median: float
    spread: float
    values: list[float]
    discarded: int
    disturbed: bool


class Verdict(TypedDict):
    subject: str
    against: Optional[str]
    target: str
    measured: str
    value: Optional[float]
    outcome: Literal["met", "missed", "skipped"]


class Result(TypedDict):
    title: str
    unit: str
    higher_is_better: bool
    charted: bool
    headline: bool
    scores: list[Score]
    skipped: dict[str, str]
    failed: dict[str, str]
    verdicts: list[Verdict]


class Group(TypedDict):
    title: str
    machine: str
    rows: list[Result]
    skipped: Optional[str]


Run = dict[str, Group]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def family(name: str) -> str:
    return name.partition("/")[0]


def best_of(scores: Sequence[Score], names: Sequence[str], higher: bool) -> Optional[Score]:
    """The best of those named; of the peers, if `names` is empty."""
    chosen = [score for score in scores if score["name"] in names or family(score["name"]) in names
              or (not names and is_peer(score["name"]))]
    chosen.sort(key=lambda score: score["median"], reverse=higher)
    return chosen[0] if chosen else None


def times_worse(value: float, other: float, higher: bool) -> float:
    tiny = 1e-9
    value, other = max(value, tiny), max(other, tiny)
    return other / value if higher else value / other


def judge(target: Target, scores: Sequence[Score], row: Row) -> Verdict:
    whom = " or ".join(target.against) or "the best peer"
    limit = number(target.limit)
    verdict = Verdict(
        subject=target.subject, against=None, measured="", value=None, outcome="skipped", target={
            "at_most": f"within {limit}x of {whom}",
            "better": f"{limit}x better than {whom}",
            "exceeds_by": f"at most {limit} {row.unit} over {whom}",
            "under": f"at most {limit} {row.unit}"}[target.kind])
    ours = best_of(scores, [target.subject], row.higher_is_better)
    theirs = best_of(scores, target.against, row.higher_is_better)
    if ours is None:
        return verdict
    if target.kind == "under":
        value = ours["median"]
        verdict["measured"] = f"{number(value)} {row.unit}"
    elif theirs is None:
        return verdict
    elif target.kind == "exceeds_by":
        value = ours["median"] - theirs["median"]
        verdict["measured"] = f"{value:+.3g} {row.unit}"
        verdict["against"] = theirs["name"]
    else:
        value = times_worse(ours["median"], theirs["median"], row.higher_is_better)
        value = 1 / value if target.kind == "better" else value
        verdict["measured"] = f"{value:.3f}x" if value < 10 else f"{number(value)}x"
        verdict["against"] = theirs["name"]
    met = value >= target.limit if target.kind == "better" else value <= target.limit
    verdict["value"] = value
    verdict["outcome"] = "met" if met else "missed"
    return verdict


def summarise(row: Row, everyone: Sequence[Samples]) -> Result:
    scores = [Score(name=each.contestant.name, command=list(each.contestant.command),
                    env=dict(each.contestant.env), median=statistics.median(each.values),
                    spread=spread(each.values), values=each.values,
                    discarded=len(each.disturbed) if each.clean else 0, disturbed=not each.clean)
              for each in everyone if each.skipped is None and each.failed is None]
    return Result(
        title=row.title, unit=row.unit, higher_is_better=row.higher_is_better, charted=row.charted,
        headline=row.headline, scores=scores,
        skipped={e.contestant.family: e.skipped for e in everyone if e.skipped is not None},
        failed={e.contestant.name: e.failed for e in everyone if e.failed is not None},
        verdicts=[judge(target, scores, row) for target in row.targets])


def finalists(result: Result) -> list[Score]:
    """Each contestant at its best setting, and every setting that a target names."""
    scores = result["scores"]
    named = {name for verdict in result["verdicts"]
             for name in (verdict["subject"], verdict["against"])}
    return [score for score in scores if score["name"] in named
            or score is best_of(scores, [family(score["name"])], result["higher_is_better"])]
