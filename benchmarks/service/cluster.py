"""Starts and stops the processes of a deployment, all on loopback and in a temporary folder."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self, TypeVar

import httpx
import psutil

T = TypeVar("T")

ROOT = Path(__file__).parents[2]
AS_JOB = {"Prefer": "respond-async"}


def eventually(condition: Callable[[], T], seconds: float = 90) -> T:
    """The first true value. A server that is not answering counts as a false one."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"Still waiting after {seconds} s.")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Node:
    """A `credence` command. `under` is a launcher, such as `taskset`."""

    def __init__(
        self, log: Path, command: str, settings: dict[str, Any], under: Sequence[str]
    ) -> None:
        self.log = log
        self._command = [*under, sys.executable, "-m", "app.cli", command]
        self._env = {k: v for k, v in os.environ.items() if not k.startswith("CREDENCE_")}
        self._env |= {f"CREDENCE_{name.upper()}": str(value) for name, value in settings.items()}
        self.start()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = psutil.Popen(
                self._command, cwd=ROOT, env=self._env, stdout=log, stderr=log
            )

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children(recursive=True)]

    def kill(self) -> None:
        """`kill -9` of the one process. Its children must notice by themselves."""
        with suppress(psutil.NoSuchProcess):
            self.process.kill()
        self.process.wait()

    def events(self, message: str) -> list[dict[str, Any]]:
        whole = self.log.read_text().split("\n")[:-1]
        lines = (json.loads(line) for line in whole if line.startswith("{"))
        return [line for line in lines if line["message"] == message]


class Cluster:
    def __init__(self, **settings: Any) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="credence-"))
        self.nodes: list[Node] = []
        self._settings = {"data_dir": self.folder / "data"} | settings
        self._clients: list[httpx.Client] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        for client in self._clients:
            client.close()
        for node in self.nodes:
            node.kill()
            if failure:
                print(*node.log.read_text().splitlines()[-15:], sep="\n", file=sys.stderr)
        shutil.rmtree(self.folder, ignore_errors=True)

    def serve(self, under: Sequence[str] = (), **settings: Any) -> tuple[Node, httpx.Client]:
        port = free_port()
        node = self._start("serve", {"port": port} | settings, under)
        client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False)
        self._clients.append(client)
        eventually(lambda: client.get("/health").is_success)
        return node, client

    def work(self, under: Sequence[str] = (), **settings: Any) -> Node:
        return self._start("worker", settings, under)

    def _start(self, command: str, settings: dict[str, Any], under: Sequence[str]) -> Node:
        log = self.folder / f"{command}-{len(self.nodes)}.log"
        self.nodes.append(node := Node(log, command, self._settings | settings, under))
        return node


def postgres_programs() -> Path | None:
    """Debian keeps them off the PATH."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
    )
    return Path(found).resolve().parent if found else None


class Postgres:
    def __init__(self, folder: str) -> None:
        self._folder, self._port = folder, free_port()
        self.url = f"postgresql://credence@127.0.0.1:{self._port}/postgres"
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "--username=credence", "--auth=trust", "--no-sync", "--encoding=UTF8")

    def start(self) -> None:
        options = f"-p {self._port} -h 127.0.0.1 -k {self._folder}"
        self._run("pg_ctl", "start", "--log=log", f"--options={options}")

    def crash(self) -> None:
        self._run("pg_ctl", "stop", "--mode=immediate")

    def _run(self, program: str, *arguments: str) -> None:
        if not (programs := postgres_programs()):
            raise FileNotFoundError("Install PostgreSQL, or put its pg_ctl on the PATH.")
        command = [str(programs / program), "--pgdata=data", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL
        )


@contextmanager
def postgres() -> Iterator[Postgres]:
    with tempfile.TemporaryDirectory(prefix="credence-postgres-") as folder:
        database = Postgres(folder)
        database.start()
        try:
            yield database
        finally:
            with suppress(subprocess.CalledProcessError):
                database.crash()
