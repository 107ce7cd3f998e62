"""Results as text for the terminal, and as Markdown for the manual."""
from pathlib import Path

from .model import is_ours
from .results import Group, Result, Run, Score, best_of, finalists, number, times_worse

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


def cell(score: Score, unit: str) -> str:
    mark = " (disturbed)" if score["disturbed"] else ""
    return f"{score['name']}: {number(score['median'])} {unit} ±{score['spread'] / 2:.0%}{mark}"


def table_row(result: Result) -> str:
    shown, unit = finalists(result), result["unit"]
    ours = [cell(score, unit) for score in shown if is_ours(score["name"])]
    others = [cell(score, unit) for score in shown if not is_ours(score["name"])]
    others += [f"{name}: skipped" for name in result["skipped"]]
    others += [f"{name}: **failed**" for name in result["failed"]]
    targets = [f"{v['subject']}, {v['target']}: {v['measured']} "
               + ("**missed**" if v["outcome"] == "missed" else v["outcome"])
               for v in result["verdicts"]]
    columns = [[result["title"]], ours, others, targets]
    return "| " + " | ".join("<br>".join(column) for column in columns) + " |"


def section(name: str, group: Group) -> list[str]:
    lines = [f"### {group['title']}", "", f"`make bench BENCH={name}`", ""]
    if group["rows"]:
        lines += ["| Work | Plait | Others | Target |", "|---|---|---|---|"]
        lines += [table_row(result) for result in group["rows"]] + [""]
    if group["skipped"] is not None:
        lines += [f"Skipped: {group['skipped']}", ""]
    return lines


def as_markdown(run: Run) -> str:
    lines = [f"Measured on {run['machine']}.", "",
             "![Each runtime's time against the best on each workload](performance.svg)", ""]
    missed = [f"| {result['title']} | {v['subject']}, {v['target']} | {v['measured']} |"
              for group in run["groups"].values() for result in group["rows"]
              for v in result["verdicts"] if v["outcome"] == "missed"]
    if missed:
        lines += ["### Missed targets", "", "| Work | Target | Measured |", "|---|---|---|"]
        lines += [*missed, ""]
    for name, group in run["groups"].items():
        lines += section(name, group)
    return "\n".join(lines)


def update_page(page: Path, figures: str) -> None:
    before, begun, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, ended, after = rest.partition(END)
    if not begun or not ended:
        raise SystemExit(f"{page} needs the lines {BEGIN} and {END}")
    page.write_text(f"{before}{BEGIN}\n\n{figures}\n{END}{after}", encoding="utf-8")
