"""The container engine, and the project's compose files under names and ports of the test's own."""

import contextlib
import functools
import json
import os
import re
import secrets
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from .brokers import Endpoint, free_port, readings, wait_for
from .compiled import PROJECT
from .programs import require

START_TIME = 120
LAST = b'<last parity="even"/>'


def run(*command, env=None):
    done = subprocess.run(
        list(map(str, command)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
    )
    assert not done.returncode, f"{command}\n{done.stdout[-4000:]}\n{done.stderr[-4000:]}"
    return done.stdout.strip()


def succeeds(*command):
    return not subprocess.run(command, capture_output=True).returncode


def docker(*args):
    return run("docker", *args)


def has_image(name):
    return succeeds("docker", "image", "inspect", name)


def require_engine():
    if not succeeds(require("docker"), "info"):
        pytest.skip("no Docker engine answers")


def unique_name():
    return f"seshat-test-{secrets.token_hex(4)}"


@functools.cache
def compose_command():
    return ("docker", "compose") if succeeds("docker", "compose", "version") else (require("docker-compose"),)


class Container:
    def __init__(self, name):
        self.name = name

    @property
    def details(self):
        return json.loads(docker("container", "inspect", self.name))[0]

    @property
    def log(self):
        command = ["docker", "logs", self.name]
        return subprocess.check_output(command, stderr=subprocess.STDOUT, text=True)

    def healthy(self):
        def passed():
            state = self.details["State"]
            assert state["Running"], self.log
            return state["Health"]["Status"] == "healthy"

        wait_for(passed, START_TIME, pause=0.5)
        return self

    def stop(self):
        """Sends SIGTERM, and returns the exit status."""
        docker("stop", self.name)
        return self.details["State"]["ExitCode"]


@contextlib.contextmanager
def container(*args):
    started = Container(unique_name())
    docker("create", "--name", started.name, *args)
    try:
        docker("start", started.name)
        yield started
    finally:
        docker("rm", "--force", started.name)


class Compose:
    """A compose project, in which every `${…_PORT}` of the file is a free port."""

    def __init__(self, file, **variables):
        self.name, self._file = unique_name(), PROJECT / file
        self.ports = {name: free_port() for name in set(re.findall(r"\${(\w+_PORT)", self._file.read_text()))}
        self._variables = {name: str(value) for name, value in (self.ports | variables).items()}
        self._endpoints = []

    def __call__(self, *args):
        command = (*compose_command(), "--file", self._file, "--project-name", self.name)
        return run(*command, *args, env=self._variables)

    def __getitem__(self, service):
        (found,) = self._containers(f"com.docker.compose.service={service}")
        return found

    def published(self):
        """Lists every (host, port) that leads to a container."""
        bindings = [each.details["HostConfig"]["PortBindings"] or {} for each in self._containers()]
        return {(to["HostIp"], int(to["HostPort"])) for ports in bindings for (to,) in ports.values()}

    def broker(self, service):
        self._endpoints.append(Endpoint(self.ports[service.upper().replace("-", "_") + "_PORT"]))
        return self._endpoints[-1]

    @contextlib.contextmanager
    def running(self):
        """Runs the services. No container may log a traceback."""
        try:
            self("up", "--detach")
            yield self
        finally:
            for endpoint in self._endpoints:
                endpoint.hang_up()
            try:
                print(log := self("logs", "--no-color"))
            finally:
                self("down", "--volumes", "--timeout", "0")
        assert "Traceback" not in log

    def _containers(self, *labels):
        filters = [f"--filter=label={each}" for each in (f"com.docker.compose.project={self.name}", *labels)]
        return [Container(name) for name in docker("ps", "--all", "--quiet", *filters).split()]


class Load:
    """Publishes numbered readings without a pause, while readers at some brokers take the even ones."""

    STEP = 200

    def __init__(self, source, *brokers):
        self._source, self._confirmed, self._ended = source, 0, threading.Event()
        self._readers = [broker.connected().subscriber("parity = even") for broker in brokers]

    @contextlib.contextmanager
    def running(self):
        """Runs the stream, then checks that each reader got all its messages once, in order, with no gap."""
        with ThreadPoolExecutor(1 + len(self._readers)) as threads:
            work = [threads.submit(self._publish), *(threads.submit(self._read, r) for r in self._readers)]
            try:
                yield self
            finally:
                self._ended.set()
            for each in work:
                each.result()
        for reader in self._readers:
            assert [message.body for message in reader.messages[:-1]] == readings(
                range(0, self._confirmed, 2)
            )
            assert not reader.warnings("gap")

    def flows(self):
        """Returns once every reader has had something that was published after this call."""
        count = (self._confirmed + 2 * self.STEP) // 2
        wait_for(lambda: all(len(reader.messages) >= count for reader in self._readers), START_TIME)

    def _publish(self):
        peer = self._source.connect()
        peer.socket.settimeout(START_TIME)
        while not self._ended.wait(0.05):
            peer.send(b"".join(readings(range(self._confirmed, self._confirmed + self.STEP))))
            assert peer.sync()["accepted"] == self._confirmed + self.STEP
            self._confirmed += self.STEP
        peer.send(LAST)

    @staticmethod
    def _read(reader):
        reader.socket.settimeout(START_TIME)
        reader.until(lambda: reader.messages and reader.messages[-1].body == LAST)
