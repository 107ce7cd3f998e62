"""Runs the groups in groups/. `make bench` calls this; see README.md."""
import argparse
import contextlib
import dataclasses
import importlib
import json
import os
import platform
import sys
import tempfile
from pathlib import Path

from harness import Bench, Skip, chart, report
from harness.measure import measure
from harness.results import Group, Run, summarise

HERE = Path(__file__).resolve().parent


def machine() -> str:
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    cpu = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")),
               platform.machine())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    system = platform.freedesktop_os_release().get("PRETTY_NAME", "Linux")
    kernel = ".".join(platform.release().split(".")[:2])
    return (f"{len(os.sched_getaffinity(0))} CPUs ({cpu}), {memory:.0f} GiB, {system}, "
            f"Linux {kernel}")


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
    group = Group(title=(module.__doc__ or name).splitlines()[0].rstrip("."), rows=[], skipped=None)
    print(f"== {name}: {group['title']}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="plait-bench-") as scratch:
        bench = Bench(HERE.parent.parent, options.build, options.bindir, Path(scratch))
        try:
            with contextlib.closing(module.rows(bench)) as rows:
                for row in rows:
                    if words.lower() in row.title.lower():
                        row = dataclasses.replace(row, rounds=options.rounds or row.rounds)
                        group["rows"].append(summarise(row, measure(row)))
                        print(report.as_text(group["rows"][-1]) + "\n", flush=True)
        except Skip as reason:
            group["skipped"] = str(reason)
            print(f"skipped: {reason}\n")
    if words and not group["rows"] and group["skipped"] is None:
        raise SystemExit(f'no row of {name} has "{words}" in its title')
    return group


def parse_options(groups: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filters", nargs="*", metavar="GROUP[:WORD]",
                        help=f"a group ({', '.join(groups)}), or its rows with WORD in the title")
    parser.add_argument("--build", type=Path, required=True, help="the build tree")
    parser.add_argument("--bindir", type=Path, required=True, help="where plait is installed")
    parser.add_argument("--libdir", type=Path, required=True, help="where libplait is installed")
    parser.add_argument("--rounds", type=int, default=0, help="runs of each contestant")
    parser.add_argument("--docs", action="store_true", help="update docs/performance.md and .svg")
    options = parser.parse_args()
    for text in options.filters:
        if text.partition(":")[0] not in groups:
            parser.error(f'no group "{text}"; there are: {", ".join(groups)}')
    return options


def save(run: Run, path: Path) -> Run:
    """Adds this run's rows to those of earlier runs on this machine, and returns them all."""
    kept: Run = json.loads(path.read_text(encoding="utf-8")) if path.exists() else run
    if kept["machine"] != run["machine"]:
        kept = run
    for name, group in run["groups"].items():
        earlier = kept["groups"].get(name, group)["rows"]
        rows = {row["title"]: row for row in earlier + group["rows"]}
        kept["groups"][name] = Group(title=group["title"], rows=list(rows.values()),
                                     skipped=group["skipped"])
    kept["groups"] = dict(sorted(kept["groups"].items()))
    path.write_text(json.dumps(kept, indent=1) + "\n", encoding="utf-8")
    return kept


def main() -> int:
    groups = sorted(path.stem for path in (HERE / "groups").glob("[a-z]*.py"))
    options = parse_options(groups)
    use_defaults(options.bindir, options.libdir)
    results = options.build / "tests" / "bench" / "results.json"
    if not options.filters:
        results.unlink(missing_ok=True)
    print(machine() + "\n")

    rows = []
    for text in options.filters or groups:
        name, _, words = text.partition(":")
        group = run_group(name, words, options)
        rows += group["rows"]
        kept = save(Run(machine=machine(), groups={name: group}), results)

    figures = report.as_markdown(kept)
    results.with_suffix(".md").write_text(figures, encoding="utf-8")
    results.with_suffix(".svg").write_text(chart.as_svg(kept), encoding="utf-8")
    failures = sum(len(row["failed"]) for row in rows)
    outcomes = [verdict["outcome"] for row in rows for verdict in row["verdicts"]]
    print(f"Targets: {outcomes.count('met')} met, {outcomes.count('missed')} missed, "
          f"{outcomes.count('skipped')} skipped. Contestants that failed: {failures}.")
    print(f"Wrote {results}, .md and .svg.")
    if options.docs and failures == 0:
        page = HERE.parent.parent / "docs" / "performance.md"
        report.update_page(page, figures)
        page.with_suffix(".svg").write_text(chart.as_svg(kept), encoding="utf-8")
        print(f"Updated {page} and its chart.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
