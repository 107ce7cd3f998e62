#!/usr/bin/python3
"""Checks that the core's folders depend one way, and that no two files call each other.

The order is that of the table under "The core" in docs/architecture.md. Dependencies are read from
the symbols of the built objects, and from what the sources include and declare.
"""

import argparse
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# The loader hands this table to plugins, and calls nothing through it.
EXCEPTION = ("api/loader", "pl_host")
# These hold no code.
NOT_LAYERS = {"api/include", "api/package"}
# A library of its own, on the public API.
LOOP = "api/loop"
TREES = ("common", "api", "backends", "plugins", "cli")


def read_order(source: Path) -> list[str]:
    """The layers, from the bottom up."""
    page = (source / "docs/architecture.md").read_text(encoding="utf-8")
    section = page.partition("\n## The core\n")[2].partition("\n#")[0]
    return ["common"] + ["api/" + name for name in re.findall(r"^\| `(\w+)` \|", section, re.M)]


def folder(file: Path) -> str:
    return "common" if file.parts[0] == "common" else "/".join(file.parent.parts[:2])


def may_use(order: list[str], user: str, used: str) -> bool:
    """Whether one folder may use what is private to another."""
    if user == used or used in ("common", "api/include"):
        return True
    if user in order and user != LOOP:
        return used in order[:order.index(user)]
    return not used.startswith("api/")


def check_sources(source: Path, files: list[Path], order: list[str]) -> Iterator[str]:
    texts = {file: (source / file).read_text(encoding="utf-8") for file in files}
    core = [file for file in files if folder(file) in order]
    owners = {tag: file for file in core for tag in re.findall(r"struct (pl_\w+) \{", texts[file])}
    for file, text in texts.items():
        for name in re.findall(r'^\s*#\s*include\s+["<](.+?)[">]', text, re.M):
            bases = (file.parent, Path(), Path("api"))
            places = (Path(os.path.normpath(base / name)) for base in bases)
            found = next((place for place in places if place in texts), None)
            if found is not None and not may_use(order, folder(file), folder(found)):
                yield f"{file} includes {found}"
        for tag in sorted(set(re.findall(r"struct (pl_\w+)\b", text)) & owners.keys()):
            its_own = f"struct {tag} {{" in text
            if not its_own and not may_use(order, folder(file), folder(owners[tag])):
                yield f"{file} names struct {tag} of {owners[tag]}"


def find_object(build: Path, file: Path) -> Path | None:
    """Automake may put a target's name before the file's, and libtool uses .libs."""
    found = [path for hidden in ("", ".libs") for prefix in ("", "*-")
             for path in (build / file.parent / hidden).glob(f"{prefix}{file.stem}.o")]
    return max(found, key=os.path.getmtime) if found else None


def read_symbols(path: Path) -> dict[str, str]:
    """Each global symbol, with nm's letter for its kind."""
    listing = subprocess.run([os.environ.get("NM", "nm"), "-gP", path], check=True, text=True,
                             stdout=subprocess.PIPE).stdout
    return {line.split()[0]: line.split()[1] for line in listing.splitlines()}


def check_objects(build: Path, files: list[Path], order: list[str]) -> Iterator[str]:
    objects = {file: find_object(build, file) for file in files if file.suffix == ".c"}
    symbols = {file: read_symbols(path) for file, path in objects.items() if path is not None}
    built = {folder(file) for file in symbols}
    yield from (f"{name} has no objects in {build}" for name in order if name not in built | {LOOP})
    definers: dict[str, list[Path]] = {}
    for file, table in symbols.items():
        for name in (name for name, kind in table.items() if kind not in "Uwv"):
            definers.setdefault(name, []).append(file)

    calls: dict[tuple[Path, Path], str] = {}
    for file, table in symbols.items():
        user = folder(file)
        inside = user in order and user != LOOP
        for name in (name for name, kind in table.items() if kind == "U"):
            # Modules are linked apart, so several may define one name.
            found = definers.get(name, [])
            near = [other for other in found if folder(other) == user]
            for other in near or [other for other in found if folder(other) in order]:
                public = name.startswith("plait_") and not inside
                if not (may_use(order, user, folder(other)) or public or (user, name) == EXCEPTION):
                    yield f"{file} uses {name} of {other}"
                if symbols[other][name] == "T":
                    calls[file, other] = name
    for (one, other), name in calls.items():
        if one < other and (other, one) in calls:
            yield f"{one} and {other} call each other: {name}, {calls[other, one]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the top of the source tree")
    parser.add_argument("build", type=Path, help="the top of a tree in which make has run")
    arguments = parser.parse_args()
    source: Path = arguments.source
    order = read_order(source)
    files = sorted(path.relative_to(source) for tree in TREES for path in (source / tree).rglob("*")
                   if path.suffix in (".c", ".h", ".def"))
    folders = {folder(file) for file in files if file.parts[0] == "api"}
    faults = [f"{name} is not in the table of docs/architecture.md"
              for name in sorted(folders - NOT_LAYERS - set(order))]
    faults += check_sources(source, files, order)
    faults += check_objects(arguments.build, files, order)
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
