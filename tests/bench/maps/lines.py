"""A command that echoes each of COUNT lines:  time|memory COUNT COMMAND...

Prints its milliseconds, or its peak resident KiB once it has answered the last line.
"""
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path


def milliseconds(command: tuple[str, ...], lines: bytes) -> tuple[float, bytes]:
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out:
        given.write(lines)
        given.seek(0)
        start = time.perf_counter()
        subprocess.run(command, stdin=given, stdout=out, check=True)
        took = time.perf_counter() - start
        out.seek(0)
        return took * 1e3, out.read()


def kibibytes(command: tuple[str, ...], lines: bytes) -> tuple[float, bytes]:
    """Not from rusage, which would count the memory of this program before the exec."""
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as child:
        given, taken = child.stdin, child.stdout
        assert taken is not None

        def feed() -> None:
            assert given is not None
            given.write(lines)
            given.flush()

        threading.Thread(target=feed).start()
        out = taken.read(len(lines))
        status = Path(f"/proc/{child.pid}/status").read_text()
    return float(re.findall(r"VmHWM:\s*(\d+)", status)[0]), out


def main(what: str, count: str, *command: str) -> None:
    if shutil.which(command[0]) is None:
        print(f"{command[0]} is missing", file=sys.stderr)
        sys.exit(77)
    lines = b"".join(b"%d\n" % i for i in range(int(count)))
    figure, out = {"time": milliseconds, "memory": kibibytes}[what](command, lines)
    if sorted(out.split()) != sorted(lines.split()):
        sys.exit("the output is wrong")
    print(figure)


if __name__ == "__main__":
    main(*sys.argv[1:])
