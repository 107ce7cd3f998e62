"""Whole programs."""
import itertools
import subprocess
from pathlib import Path
from typing import Iterator

from harness import Bench, Contestant, Row, at_most

from ._maps import settings

TEXT_SIZE = 24 * 2**20


def write_text(path: Path, headers: list[Path]) -> None:
    with path.open("wb") as text:
        for header in itertools.cycle(headers):
            if text.tell() >= TEXT_SIZE:
                return
            text.write(header.read_bytes())


def rows(bench: Bench) -> Iterator[Row]:
    headers = sorted(path for path in Path("/usr/include").rglob("*")
                     if path.is_file() and not path.is_symlink())
    timed = [*bench.script("maps/command.py"), "1"]

    text = bench.scratch / "text"
    write_text(text, headers)
    gzip = [*timed, "gzip", str(text)]
    pgzip = [*gzip, str(bench.build / "examples/pgzip/pgzip"), "-6", str(text)]
    yield Row("pgzip: 24 MiB of C headers at level 6", "ms", [
        *(Contestant(f"plait {backend}", pgzip, settings(backend))
          for backend in ("pthreads", "fork")),
        *(Contestant(f"pigz/blocks of {block}k",
                     [*gzip, "pigz", "-6", "-p2", "-b", str(block), "-c", str(text)])
          for block in (128, 256)),
    ], [at_most("plait pthreads", 1.05), at_most("plait fork", 1.15)], headline=True)

    names, total = bench.scratch / "names", bench.scratch / "total"
    names.write_bytes(b"".join(bytes(header) + b"\0" for header in headers))
    system_wc = ["env", "LC_ALL=C", "wc", f"--files0-from={names}"]
    total.write_bytes(subprocess.check_output(system_wc).splitlines()[-1])
    count = [*timed, "total", str(total)]
    yield Row("wc: every file in /usr/include", "ms", [
        *(Contestant(f"plait {backend}", [*count, "plait-wc", "/usr/include"], settings(backend))
          for backend in ("serial", "pthreads", "fork")),
        Contestant("wc, given the names", [*count, *system_wc]),
    ], rounds=3)
