"""Milliseconds that a command takes, from start to exit:  REPEATS CHECK EXPECTED COMMAND...

CHECK says how its output must relate to the file EXPECTED: `gzip` unpacks to it, and `total` ends
with a line whose first three words are the same.
"""
import gzip
import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

CHECKS: dict[str, Callable[[bytes, bytes], bool]] = {
    "gzip": lambda out, expected: gzip.decompress(out) == expected,
    "total": lambda out, expected:
        out.rstrip().rpartition(b"\n")[2].split()[:3] == expected.split()[:3],
}


def run(program: str, command: tuple[str, ...]) -> tuple[float, bytes]:
    with tempfile.TemporaryFile() as out:
        start = time.perf_counter()
        child = os.posix_spawn(program, list(command), os.environ,
                               file_actions=[(os.POSIX_SPAWN_DUP2, out.fileno(), 1)])
        status = os.waitpid(child, 0)[1]
        took = time.perf_counter() - start
        if status != 0:
            sys.exit(f"{command[0]} ended with {os.waitstatus_to_exitcode(status)}")
        out.seek(0)
        return took, out.read()


def main(repeats: str, check: str, expected: str, *command: str) -> None:
    program = shutil.which(command[0])
    if program is None:
        print(f"{os.path.basename(command[0])} is missing", file=sys.stderr)
        sys.exit(77)
    runs = [run(program, command) for _ in range(int(repeats))]
    if not all(CHECKS[check](out, Path(expected).read_bytes()) for _, out in runs):
        sys.exit("the output is wrong")
    print(statistics.median(took for took, _ in runs) * 1e3)


if __name__ == "__main__":
    main(*sys.argv[1:])
