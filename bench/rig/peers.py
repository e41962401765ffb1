"""Starts other brokers, as Debian installs them. One that is absent is None, and leaves a note."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ..measuring import Bench
from .servers import HOST, Server, free_port, serving

ACTIVEMQ = Path("/usr/share/activemq")


@contextmanager
def nats(bench: Bench, *options: str) -> Iterator[Server | None]:
    program = shutil.which("nats-server", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if not program:
        leave_out(bench, "nats-server")
        yield None
        return
    version = subprocess.check_output([program, "--version"], text=True).split()[-1]
    bench.findings.versions.add(f"nats-server {version.removeprefix('v')}")
    with serving(bench, lambda port: [program, f"--addr={HOST}", f"--port={port}", *options]) as server:
        yield server


@contextmanager
def nats_chain(bench: Bench, length: int) -> Iterator[list[Server]]:
    """Starts NATS servers, each a leaf node of the one before. The list is empty if NATS is absent."""
    with ExitStack() as stack:
        servers, above = list[Server](), ""
        for _ in range(length):
            config = bench.scratch / f"leaves-{(port := free_port())}.conf"
            config.write_text(f'leafnodes {{\nlisten: "{HOST}:{port}"\n{above}\n}}\n')
            servers += filter(None, [stack.enter_context(nats(bench, f"--config={config}"))])
            above = f'remotes: [{{ url: "nats://{HOST}:{port}" }}]'
        yield servers


@contextmanager
def activemq(bench: Bench) -> Iterator[Server | None]:
    """Starts ActiveMQ with STOMP on its port, and no storage."""
    jar = ACTIVEMQ / "bin/activemq.jar"
    if not (jar.exists() and shutil.which("java")):
        leave_out(bench, "activemq")
        yield None
        return
    folders = [f"-Dactivemq.{name}={bench.scratch}" for name in ("base", "conf", "data")]
    java = ["java", f"-Dactivemq.home={ACTIVEMQ}", *folders, "-jar", str(jar)]
    version = re.search(r"^ActiveMQ [\d.]+", subprocess.check_output([*java, "--version"], text=True), re.M)
    bench.findings.versions.add(version[0] if version else "ActiveMQ")
    settings = "persistent=false&useJmx=false&advisorySupport=false"
    with serving(
        bench, lambda port: [*java, "start", f"broker:(stomp://{HOST}:{port})?{settings}"]
    ) as server:
        yield server


def leave_out(bench: Bench, program: str) -> None:
    note = f"`{program}` is not installed, so it is left out."
    if note not in bench.findings.notes:
        bench.findings.notes.append(note)
