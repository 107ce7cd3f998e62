"""Dask's trivial items a second, on two workers, in the best of its batched forms: tasks that each
take a slice of a NumPy array, or else of a list. Items start and end in the client.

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
from typing import Any, Callable, NoReturn

ITEMS = 2_000_000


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


def increment_list(numbers: list[int]) -> list[int]:
    return [number + 1 for number in numbers]


def increment_array(numbers: Any) -> Any:
    return numbers + 1


def rate(client: Any, function: Callable[[Any], Any], items: Any, tasks: int) -> float:
    size = ITEMS // tasks
    start = time.monotonic()
    # In a dict, Dask sends each slice as one object, and does not hash it.
    slices = client.scatter({f"{function.__name__}-{tasks}-{start}-{at}": items[at:at + size]
                             for at in range(0, ITEMS, size)}, direct=True)
    results = client.gather(client.map(function, list(slices.values())), direct=True)
    seconds = time.monotonic() - start
    if any(list(got) != list(range(i * size + 1, (i + 1) * size + 1))
           for i, got in enumerate(results)) or len(results) != tasks:
        sys.exit("the results are wrong")
    return ITEMS / seconds


def measure() -> float:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        skip("the network namespace has more than loopback")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    from distributed import Client, LocalCluster

    with (tempfile.TemporaryDirectory() as directory,
          LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None,
                       local_directory=directory) as cluster,
          Client(cluster) as client):
        if importlib.util.find_spec("numpy") is None:
            return max(rate(client, increment_list, list(range(ITEMS)), tasks) for tasks in (8, 2))
        array = importlib.import_module("numpy").arange(ITEMS)
        return max(rate(client, increment_array, array, tasks) for tasks in (2, 8, 2))


if __name__ == "__main__":
    if sys.argv[1:] != ["inside"]:
        enter_namespace()
    print(measure())
