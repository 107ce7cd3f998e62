"""Results as text for the terminal, and as Markdown for the manual."""
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from .results import (Group, Result, Run, Score, Verdict, best_of, family, finalists, number,
                      times_worse)

BEGIN = "<!-- figures: written by `make bench-docs` -->"
END = "<!-- end of figures -->"


def as_text(result: Result) -> str:
    higher = result["higher_is_better"]
    shown = finalists(result)
    base = best_of(shown, ["ideal"], higher) or best_of(shown, [s["name"] for s in shown], higher)
    lines = [f"{result['title']} ({result['unit']})"]
    for score in shown:
        line = f"  {score['name']:32} {number(score['median']):>12} ±{score['spread'] / 2:<4.0%}"
        if base is not None and base["median"] > 0:
            line += f" {times_worse(score['median'], base['median'], higher):9.2f}x"
        if score["disturbed"]:
            line += "  the host disturbed every run"
        elif score["discarded"]:
            line += f"  {score['discarded']} discarded"
        lines.append(line)
    lines += [f"  {name:32} skipped: {why}" for name, why in result["skipped"].items()]
    lines += [f"  {name:32} FAILED: {why}" for name, why in result["failed"].items()]
    lines += [f"  {v['outcome']:7} {v['subject']}, {v['target']}: {v['measured']}"
              for v in result["verdicts"]]
    return "\n".join(lines)


def figure(score: Score, unit: str) -> str:
    mark = " (disturbed)" if score["disturbed"] else ""
    return f"{number(score['median'])} {unit} ±{score['spread'] / 2:.0%}{mark}"


def outcome(verdict: Verdict) -> str:
    word = "**missed**" if verdict["outcome"] == "missed" else verdict["outcome"]
    return f"{verdict['measured']}, {word}".lstrip(", ")


def table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    return ["| " + " | ".join(heads) + " |", "|---" * len(heads) + "|",
            *("| " + " | ".join(row) + " |" for row in rows), ""]


def lines_of(result: Result) -> Iterator[list[str]]:
    """A line for each contestant, with the targets that it is the subject of."""
    shown = [(score["name"], figure(score, result["unit"])) for score in finalists(result)]
    shown += [(name, f"skipped: {why}") for name, why in result["skipped"].items()]
    shown += [(name, "**failed**") for name in result["failed"]]
    for place, (name, measured) in enumerate(shown):
        targets = [f"{verdict['target']}: {outcome(verdict)}" for verdict in result["verdicts"]
                   if verdict["subject"] in (name, family(name))]
        yield [result["title"] if place == 0 else "", name, measured, "<br>".join(targets)]


def section(name: str, group: Group) -> list[str]:
    lines = [f"## {group['title']}", "", f"`make bench BENCH={name}`, on {group['machine']}.", ""]
    if group["rows"]:
        lines += table(["Work", "Contestant", "Median", "Target"],
                       (line for result in group["rows"] for line in lines_of(result)))
    if group["skipped"] is not None:
        lines += [f"Skipped: {group['skipped']}", ""]
    return lines


def as_markdown(run: Run) -> str:
    lines = ["# Benchmark results", "",
             "`make bench-docs` writes this page. [Performance](performance.md) has the method.",
             ""]
    missed = [[result["title"], f"{v['subject']}, {v['target']}", v["measured"]]
              for group in run.values() for result in group["rows"]
              for v in result["verdicts"] if v["outcome"] == "missed"]
    if missed:
        lines += ["## Missed targets", "", *table(["Work", "Target", "Measured"], missed)]
    for name, group in run.items():
        lines += section(name, group)
    return "\n".join(lines)


def headline(result: Result) -> list[str]:
    verdict, unit = result["verdicts"][0], result["unit"]
    scores = {score["name"]: f"{number(score['median'])} {unit}" for score in result["scores"]}
    other = verdict["against"]
    return [result["title"], scores.get(verdict["subject"], ""),
            f"{other}: {scores[other]}" if other else "", verdict["target"], outcome(verdict)]


def as_summary(run: Run) -> str:
    chosen = [(group["machine"], result) for group in run.values() for result in group["rows"]
              if result["headline"]]
    machines = "; ".join(dict.fromkeys(machine for machine, _ in chosen))
    return "\n".join([*table(["Work", "Plait", "Against", "Target", "Measured"],
                             (headline(result) for _, result in chosen)),
                      f"Measured on {machines}.", ""] if chosen else [])


def update_page(page: Path, figures: str) -> None:
    before, begun, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, ended, after = rest.partition(END)
    if not begun or not ended:
        raise SystemExit(f"{page} needs the lines {BEGIN} and {END}")
    page.write_text(f"{before}{BEGIN}\n\n{figures}\n{END}{after}", encoding="utf-8")
