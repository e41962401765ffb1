"""Servers on free loopback ports, each killed when its block ends."""

import socket
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import final

from seshat.broker import BlockingClient

from ..measuring import Bench, BenchError
from . import processes

HOST = "127.0.0.1"


@final
@dataclass
class Server:
    process: "subprocess.Popen[bytes]"
    port: int
    log: Path

    @property
    def address(self) -> str:
        return f"{HOST}:{self.port}"

    def memory(self) -> int:
        return processes.memory(self.process.pid)

    def peak_memory(self) -> int:
        return processes.peak_memory(self.process.pid)

    def cpu_seconds(self) -> float:
        return processes.cpu_seconds(self.process.pid)

    def is_listening(self) -> bool:
        if self.process.poll() is not None:
            raise BenchError(f"the server has ended: {self.log.read_text()[-1000:]}")
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def serving(bench: Bench, command: Callable[[int], Sequence[str | Path]]) -> Iterator[Server]:
    """Runs the command with a free port, and waits until it listens there."""
    port = free_port()
    log = bench.scratch / f"{port}.log"
    with (
        log.open("wb") as output,
        subprocess.Popen(command(port), stdout=output, stderr=output, env=processes.ENVIRONMENT) as process,
    ):
        try:
            server = Server(process, port, log)
            processes.until(server.is_listening, "a server to listen")
            yield server
        finally:
            process.kill()


@contextmanager
def seshat(bench: Bench, *options: str, parents: Sequence[Server] = ()) -> Iterator[Server]:
    """Starts a broker, and waits until it is connected to the root."""
    command = [processes.COMMAND, "serve", *options, *(f"--parent={parent.address}" for parent in parents)]
    with serving(bench, lambda port: [*command, f"--listen={HOST}:{port}"]) as server:
        if parents:
            with BlockingClient(server.address) as client:
                processes.until(lambda: client.stats()["parent"]["connected"], "a link to the parent")
        yield server
