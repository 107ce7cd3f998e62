"""The remote backend, with its server on loopback."""
import json
import os
import secrets
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from typing import Iterator

from harness import Bench, Contestant, Row, Skip, at_most, better, under

OURS, BARE = "plait remote", "bare Streams"


@contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[None]:
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


def await_workers(plait: str, env: dict[str, str], count: int) -> None:
    deadline = time.monotonic() + 30
    while True:
        status = subprocess.run([plait, "status", "--json"], env=env, capture_output=True)
        if status.returncode == 0 and len(json.loads(status.stdout)["workers"]) == count:
            return
        if time.monotonic() > deadline:
            raise RuntimeError(f"the cluster did not start: {status.stderr.decode()}")
        time.sleep(0.02)


@contextmanager
def cluster(bench: Bench, program: str) -> Iterator[dict[str, str]]:
    """A server and two workers; gives the variables that lead to them."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    password = secrets.token_hex()
    config = bench.scratch / "redis.conf"
    config.write_text(f'bind 127.0.0.1\nport {port}\nrequirepass {password}\nsave ""\n')
    settings = {"PLAIT_BACKEND": "remote", "PLAIT_REMOTE_URL": f"redis://127.0.0.1:{port}",
                "PLAIT_REMOTE_PASSWORD": password, "PLAIT_REMOTE_NEW_SERVER": "true",
                "BENCH_PORT": str(port)}
    env = {**os.environ, **settings}
    plait = str(bench.bindir / "plait")
    with running(["redis-server", str(config)], env):
        await_workers(plait, env, 0)
        with running([plait, "worker", "-j", "2", "--", program], env):
            await_workers(plait, env, 2)
            yield settings


def rows(bench: Bench) -> Iterator[Row]:
    program = bench.program("remote/remote.bench")
    streams = bench.program("remote/streams.bench")
    if not os.path.exists(program) or shutil.which("redis-server") is None:
        raise Skip("it needs the remote backend, and redis-server in PATH")

    with cluster(bench, program) as env:
        def ours(mode: str) -> Contestant:
            return Contestant(OURS, [program, mode], env)

        def locks(mode: str) -> list[Contestant]:
            peer = [*bench.script("locks/peer.py"), mode, env["PLAIT_REMOTE_URL"]]
            return [Contestant(OURS, [bench.program("locks/locks.bench"), mode],
                               {**env, "PLAIT_LOCK_HOST": "remote"}),
                    Contestant("redis-py Lock", peer, env)]

        yield Row("1,000 items of 1 ms", "ms",
                  [ours("busy"), Contestant("ideal", [program, "ideal"])],
                  [at_most(OURS, 1.11, "ideal")], rounds=3)
        yield Row("Trivial items", "1/s",
                  [ours("trivial"), Contestant("Dask", bench.script("remote/dask_peer.py"))],
                  [better(OURS, 100, "Dask")], higher_is_better=True, rounds=3)
        yield Row("Round trip of one item", "µs",
                  [ours("trip"), Contestant(BARE, [streams, "trip"], env)],
                  [at_most(OURS, 1.5, BARE)])
        yield Row("Items and results of 1 MiB", "MiB/s",
                  [ours("large"), *(Contestant(f"{BARE}/{window} in flight",
                                               [streams, "large", str(window)], env)
                                    for window in (2, 4))],
                  [at_most(OURS, 1.25, BARE)], higher_is_better=True, rounds=3)
        yield Row("Server time per chunk", "µs", [ours("server")], rounds=3)
        yield Row("First result beside a job that fills the pool", "chunks", [ours("first")],
                  [under(OURS, 2)], rounds=3)
        yield Row("Gap between the ends of two equal jobs", "%", [ours("equal")],
                  [under(OURS, 10)], rounds=3)
        yield Row("Items of 5 ms beside a job with items of 200 ms", "times as long as alone",
                  [ours("beside")], rounds=3)
        yield Row("Uncontended remote lock", "ns", locks("host"), rounds=3)
        on_remote = {**env, "PLAIT_LOCK_HOST": "remote"}
        yield Row("Uncontended reader on remote", "ns", [
            Contestant(name, [bench.program("locks/locks.bench"), mode], on_remote)
            for name, mode in [("plait reader", "read-host"), ("plait writer", "host")]
        ], [at_most("plait reader", 2, "plait writer")], rounds=3)
        yield Row("Hand-offs of a remote lock between two processes", "1/s", locks("handoff"),
                  higher_is_better=True, rounds=3)
