"""Debian's ActiveMQ, speaking STOMP on a free loopback port, with no storage."""

import contextlib
import socket
import subprocess
from pathlib import Path

import pytest

from .brokers import HOST, free_port, wait_for
from .programs import require

HOME = Path("/usr/share/activemq")
START_TIMEOUT = 90  # Java starts slowly on a loaded machine


class ActiveMq:
    """`support.stomp.Stomp` connects to it as it does to a broker. It may be killed and started again."""

    def __init__(self, folder):
        if not (jar := HOME / "bin/activemq.jar").exists():
            pytest.skip("activemq is not installed")
        self.stomp_port = free_port()
        self.address = f"{HOST}:{self.stomp_port}"
        self.peers = []
        self.log_file = folder / "activemq.log"
        folders = [f"-Dactivemq.{name}={folder}" for name in ("base", "conf", "data")]
        settings = "persistent=false&useJmx=false&advisorySupport=false"
        self.command = [require("java"), "-XX:TieredStopAtLevel=1", f"-Dactivemq.home={HOME}", *folders]
        self.command += ["-jar", jar, "start", f"broker:(stomp://{self.address})?{settings}"]

    def start(self):
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        wait_for(self._is_listening, START_TIMEOUT, pause=0.05)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _is_listening(self):
        assert self.process.poll() is None, self.log_file.read_text()
        with socket.socket() as probe:
            return not probe.connect_ex((HOST, self.stomp_port))


@contextlib.contextmanager
def running_activemq(folder):
    server = ActiveMq(folder)
    try:
        yield server.start()
    finally:
        server.kill()
        for peer in server.peers:
            peer.close()
