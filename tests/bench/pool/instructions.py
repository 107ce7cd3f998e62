"""Instructions, by callgrind, on the calling thread:  PROGRAM KIND ITEMS JOBS item|job"""
import re
import shutil
import subprocess
import sys


def main(program: str, kind: str, items: str, jobs: str, each: str) -> None:
    if shutil.which("valgrind") is None:
        print("valgrind is missing", file=sys.stderr)
        sys.exit(77)
    log = subprocess.run(["valgrind", "--tool=callgrind", "--callgrind-out-file=/dev/null",
                          "--toggle-collect=counted*", program, kind, items, jobs],
                         capture_output=True, text=True)
    found = re.search(r"Collected : ([1-9]\d*)", log.stderr)
    if log.returncode != 0 or found is None:
        sys.exit(log.stderr)
    print(int(found[1]) / int(jobs) / (int(items) if each == "item" else 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
