#!/usr/bin/env python3
"""Writes the default config file and the settings reference from the registry.

Usage: generate.py [--check] PLAIT SOURCE_DIRECTORY

With --check it writes nothing, and fails if either is stale. Only the plugins that were built are
compared.
"""

import json
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import Callable, NamedTuple

Setting = dict[str, str]


class Output(NamedTuple):
    """A file whose text after `marker` is generated, a section at a time."""

    path: str
    marker: str
    heading: str
    render: Callable[[str, list[Setting]], str]


def read_sections(plait: str) -> dict[str, list[Setting]]:
    environment = {key: text for key, text in os.environ.items() if not key.startswith("PLAIT_")}
    environment["XDG_CONFIG_HOME"] = "/nonexistent"
    listing = subprocess.run(
        [plait, "config", "--json"], env=environment, stdout=subprocess.PIPE, check=True
    )
    sections: dict[str, list[Setting]] = {}
    for setting in json.loads(listing.stdout):
        section, dot, _ = setting["name"].partition(".")
        sections.setdefault(section if dot else "plait", []).append(setting)
    return sections


def render_config(section: str, settings: list[Setting]) -> str:
    lines = [f"[{section}]", ""]
    for setting in settings:
        text = f"{setting['help']}."
        if setting["accepts"] != "text":
            text += f" Accepts {setting['accepts']}."
        lines += textwrap.wrap(text, 100, initial_indent="# ", subsequent_indent="# ")
        key = setting["name"].removeprefix(f"{section}.")
        lines += [f"#{key} = {setting['default']}".rstrip(), ""]
    return "\n".join(lines)


def render_reference(section: str, settings: list[Setting]) -> str:
    lines = [f"### [{section}]", "", "| Setting | Default | Accepts | Meaning |", "|---" * 4 + "|"]
    for setting in settings:
        default = f"`{setting['default']}`" if setting["default"] else "empty"
        cells = [f"`{setting['name']}`", default, setting["accepts"], setting["help"]]
        lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


OUTPUTS = [
    Output(
        "conf/plait.conf",
        "# `make settings-docs` writes the rest of this file from the registry.\n",
        r"\[(\S+)\]",
        render_config,
    ),
    Output(
        "docs/settings.md",
        "<!-- `make settings-docs` writes the rest of this file from the registry. -->\n",
        r"### \[(\S+)\]",
        render_reference,
    ),
]


def regenerate(output: Output, old: str, sections: dict[str, list[Setting]]) -> str:
    """Sections of plugins that this build lacks are kept as they are."""
    head, marker, tail = old.partition(output.marker)
    if not marker:
        sys.exit(f"{output.path} lacks the line: {output.marker}")
    parts = re.split(f"^({output.heading})$", tail, flags=re.MULTILINE)[1:]
    texts = {
        name: (heading + body).rstrip("\n") + "\n"
        for heading, name, body in zip(parts[0::3], parts[1::3], parts[2::3])
    }
    texts.update({name: output.render(name, settings) for name, settings in sections.items()})
    order = sorted(texts, key=lambda name: (name != "plait", name != "lock", name))
    return head + marker + "".join("\n" + texts[name] for name in order)


def main(arguments: list[str]) -> int:
    check = arguments[:1] == ["--check"]
    if len(arguments) != 2 + check:
        sys.exit(__doc__)
    sections = read_sections(arguments[-2])
    status = 0
    for output in OUTPUTS:
        path = Path(arguments[-1], output.path)
        old = path.read_text(encoding="utf-8")
        new = regenerate(output, old, sections)
        if new != old and check:
            print(f"{output.path} is stale; run `make settings-docs`", file=sys.stderr)
            status = 1
        elif new != old:
            path.write_text(new, encoding="utf-8")
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
