"""Dask's trivial tasks a second, on two workers.

Its workers listen on every interface whatever they are told, so this moves itself into a new
network namespace, and goes on only if that has nothing but loopback.
"""
import importlib.util
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from typing import NoReturn

TASKS = 1000


def skip(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(77)


def enter_namespace() -> NoReturn:
    if importlib.util.find_spec("distributed") is None:
        skip("python3-distributed is not installed")
    unshare = ["unshare", "--net"] + ([] if os.geteuid() == 0 else ["--map-root-user"])
    if not all(map(shutil.which, ("unshare", "ip"))) or subprocess.call([*unshare, "true"]) != 0:
        skip("Dask needs a network namespace, and none can be made")
    os.execvp("unshare", [*unshare, sys.executable, __file__, "inside"])


def increment(number: int) -> int:
    return number + 1


def measure() -> float:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        skip("the network namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    from distributed import Client, LocalCluster

    with (tempfile.TemporaryDirectory() as directory,
          LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
                       local_directory=directory) as cluster,
          Client(cluster) as client):
        client.gather(client.map(increment, range(-20, 0)))
        start = time.monotonic()
        results = client.gather(client.map(increment, range(TASKS)))
        seconds = time.monotonic() - start
    if results != list(range(1, TASKS + 1)):
        sys.exit("the results are wrong")
    return TASKS / seconds


if __name__ == "__main__":
    if sys.argv[1:] != ["inside"]:
        enter_namespace()
    print(measure())
