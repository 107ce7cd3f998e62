"""Runs the groups in groups/. `make bench` calls this; see README.md."""
import argparse
import contextlib
import copy
import dataclasses
import importlib
import json
import os
import platform
import sys
import tempfile
import time
from pathlib import Path

from harness import Bench, Skip, chart, report
from harness.measure import measure
from harness.results import Group, Run, finalists, summarise

HERE = Path(__file__).resolve().parent
DOCS = HERE.parent.parent / "docs"
PUBLISHED = HERE / "published.json"


def machine(build: Path) -> str:
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")),
               platform.machine())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release().get("PRETTY_NAME", "Linux")
    kernel = ".".join(platform.release().split(".")[:2])
    tbb = build / "tests" / "bench" / "peers" / "oneTBB.version"
    peer = f", with oneTBB {tbb.read_text(encoding='utf-8').strip()}" if tbb.exists() else ""
    return (f"{len(os.sched_getaffinity(0))} CPUs ({cpu}), {memory:.0f} GiB, {system}, "
            f"Linux {kernel}{peer}")


def use_defaults(bindir: Path, libdir: Path) -> None:
    """Has contestants load the installed copy, and see none of the user's settings."""
    for name in list(os.environ):
        if name.startswith(("PLAIT_", "OMP_", "GOMP_", "KMP_", "RAYON_", "SLURM_")):
            del os.environ[name]
    os.environ["XDG_CONFIG_HOME"] = "/nonexistent"
    for name, directory in (("PATH", bindir), ("LD_LIBRARY_PATH", libdir)):
        os.environ[name] = ":".join(filter(None, [str(directory), os.environ.get(name)]))


def run_group(name: str, words: str, options: argparse.Namespace) -> Group:
    module = importlib.import_module(f"groups.{name}")
    group = Group(title=(module.__doc__ or name).splitlines()[0].rstrip("."),
                  machine=machine(options.build), rows=[], skipped=None)
    start = time.monotonic()
    print(f"== {name}: {group['title']}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="plait-bench-") as scratch:
        bench = Bench(HERE.parent.parent, options.build, options.bindir, Path(scratch))
        try:
            with contextlib.closing(module.rows(bench)) as rows:
                for row in rows:
                    if words.lower() in row.title.lower():
                        row = dataclasses.replace(row, rounds=min(options.rounds or row.rounds,
                                                                  options.most_rounds))
                        group["rows"].append(summarise(row, measure(row)))
                        print(report.as_text(group["rows"][-1]) + "\n", flush=True)
        except Skip as reason:
            group["skipped"] = str(reason)
            print(f"skipped: {reason}\n")
    if words and not group["rows"] and group["skipped"] is None:
        raise SystemExit(f'no row of {name} has "{words}" in its title')
    print(f"{name} took {time.monotonic() - start:.0f} s.\n")
    return group


def parse_options(groups: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="GROUP[:WORD]",
                        help=f"a group ({', '.join(groups)}), or its rows with WORD in the title")
    parser.add_argument("--build", type=Path, required=True, help="the build tree")
    parser.add_argument("--bindir", type=Path, required=True, help="where plait is installed")
    parser.add_argument("--libdir", type=Path, required=True, help="where libplait is installed")
    parser.add_argument("--rounds", type=int, default=0, help="runs of each contestant")
    parser.add_argument("--most-rounds", type=int, default=sys.maxsize, help="a cap on those runs")
    parser.add_argument("--docs", action="store_true", help="put these rows in the manual")
    options = parser.parse_args()
    for text in options.filters:
        if text.partition(":")[0] not in groups:
            parser.error(f'no group "{text}"; there are: {", ".join(groups)}')
    return options


def load(path: Path) -> Run:
    run: Run = json.loads(path.read_text(encoding="utf-8")) if path.exists() else {}
    return run


def merge(run: Run, name: str, group: Group, whole: bool) -> Run:
    """A whole group replaces the old one. Part of one keeps the other rows of this machine."""
    keep = not whole and name in run and run[name]["machine"] == group["machine"]
    rows = {row["title"]: row for row in (run[name]["rows"] if keep else []) + group["rows"]}
    merged = group.copy()
    merged["rows"] = list(rows.values())
    return dict(sorted({**run, name: merged}.items()))


def save(run: Run, path: Path) -> None:
    """One line for each row, so that a change is easy to read."""
    text = json.dumps(run, ensure_ascii=False).replace('{"title"', '\n{"title"')
    path.write_text(text.replace(" \n", "\n") + "\n", encoding="utf-8")


def publish(name: str, group: Group, whole: bool) -> None:
    """Puts the group in the manual, beside those that were published before."""
    brief = copy.deepcopy(group)
    for row in brief["rows"]:
        row["scores"] = finalists(row)
        for score in row["scores"]:
            score["command"], score["env"], score["values"] = [], {}, []
            score["spread"] = round(score["spread"], 3)
    run = merge(load(PUBLISHED), name, brief, whole)
    save(run, PUBLISHED)
    (DOCS / "benchmarks.md").write_text(report.as_markdown(run), encoding="utf-8")
    (DOCS / "performance.svg").write_text(chart.as_svg(run), encoding="utf-8")
    report.update_page(DOCS / "performance.md", report.as_summary(run))


def main() -> int:
    groups = sorted(path.stem for path in (HERE / "groups").glob("[a-z]*.py"))
    options = parse_options(groups)
    use_defaults(options.bindir, options.libdir)
    results = options.build / "tests" / "bench" / "results.json"
    print(machine(options.build) + "\n")

    kept = load(results) if options.filters else {}
    rows = []
    for text in options.filters or groups:
        name, _, words = text.partition(":")
        group = run_group(name, words, options)
        rows += group["rows"]
        kept = merge(kept, name, group, not words)
        save(kept, results)
        if options.docs and any(row["failed"] for row in group["rows"]):
            print(f"{name} is left out of the manual, since a contestant failed.\n")
        elif options.docs:
            publish(name, group, not words)

    results.with_suffix(".md").write_text(report.as_markdown(kept), encoding="utf-8")
    results.with_suffix(".svg").write_text(chart.as_svg(kept), encoding="utf-8")
    failures = sum(len(row["failed"]) for row in rows)
    outcomes = [verdict["outcome"] for row in rows for verdict in row["verdicts"]]
    print(f"Targets: {outcomes.count('met')} met, {outcomes.count('missed')} missed, "
          f"{outcomes.count('skipped')} skipped. Contestants that failed: {failures}.")
    print(f"Wrote {results}, .md and .svg.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
