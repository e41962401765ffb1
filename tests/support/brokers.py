"""Real brokers as processes, plain sockets to talk to them, and a relay that can cut the line."""

import contextlib
import itertools
import json
import os
import socket
import threading
import time
from collections import namedtuple
from pathlib import Path

from .forking import launch

HOST = "127.0.0.1"
TIMEOUT = 30
SLOWLY = {"SESHAT_SCANNER": "lxml"}  # for a broker that a little input outruns

# Below the kernel's own range, so that no outgoing connection takes a port between two starts of a broker.
PORT_BLOCKS = range(10_000, 32_000, 500)


def _own_ports():
    """Cycles through one block of ports. Binding its first port keeps other test processes out of it."""
    for first in PORT_BLOCKS:
        with socket.socket() as claim:
            if _binds(claim, first):
                yield from itertools.cycle(range(first + 1, first + PORT_BLOCKS.step))


def _binds(probe, port):
    try:
        probe.bind((HOST, port))
    except OSError:
        return False
    return True


_ports = _own_ports()
_choosing = threading.Lock()


def free_port():
    with _choosing:
        for port in itertools.islice(_ports, PORT_BLOCKS.step):
            with socket.socket() as probe:
                if _binds(probe, port):
                    return port
    raise AssertionError("no port is free")


def wait_for(condition, seconds=TIMEOUT, pause=0.01):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
    return result


def in_thread(work, *args):
    thread = threading.Thread(target=work, args=args, daemon=True)
    thread.start()
    return thread


def readings(numbers, size=0):
    """Returns messages that differ in `n`, half of them with `parity` even."""
    filler = "." * size
    return [
        f'<reading n="{n}" parity="{("even", "odd")[n % 2]}">{filler}</reading>'.encode() for n in numbers
    ]


class Message(namedtuple("Message", "position topic names body")):
    """What a MSG line brings. `meta` is the META line before it, and takes no part in comparisons."""


class Peer:
    """A connection that knows the line protocol only from its manual."""

    def __init__(self, port):
        self.socket = socket.create_connection((HOST, port), timeout=TIMEOUT)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.messages, self.notices, self.items, self.positions = [], [], [], []
        self.meta = {}

    def send(self, data):
        """Sends all the data. The timeout of `sendall` would expire even while a slow broker is reading."""
        rest = memoryview(data.encode() if isinstance(data, str) else data)
        while rest:
            rest = rest[self.socket.send(rest) :]

    def line(self):
        return self.file.readline().decode().removesuffix("\n")

    def read(self):
        """Reads the next line, and stores it unless it ends a reply."""
        line = self.line()
        assert line, f"the connection was closed, after {self.notices[-3:]}"
        kind, _, rest = line.partition(" ")
        if kind in ("+OK", "-ERR"):
            return line
        if kind == "MSG":
            position, topic, names, size = rest.split()
            body = self.file.read(int(size) + 1)
            assert body.endswith(b"\n")
            self.messages.append(Message(int(position), topic, names.split(","), body[:-1]))
            self.messages[-1].meta, self.meta = self.meta, {}
        elif kind == "META":
            self.meta = json.loads(rest)
        elif kind == "POS":
            self.positions.append(int(rest))
        elif kind == "+":
            self.items.append(rest)
        else:
            assert kind in ("-WARN", "-BYE"), line
            self.notices.append(line)
        return None

    def reply(self):
        while not (line := self.read()):
            pass
        return line

    def ask(self, command):
        self.send(command + "\n")
        return self.reply()

    def ok(self, command):
        reply = self.ask(command)
        assert reply.startswith("+OK"), reply
        return reply[4:]

    def sync(self):
        return {key: int(value) for key, value in (pair.split("=") for pair in self.ok("\nSYNC").split())}

    def until(self, condition):
        while not (result := condition()):
            assert self.read() is None, "a reply to no command"
        return result

    def receive(self, count):
        self.until(lambda: len(self.messages) >= count)
        taken, self.messages = self.messages[:count], self.messages[count:]
        return taken

    def bodies(self, count):
        return [message.body for message in self.receive(count)]

    def warnings(self, code):
        return [notice for notice in self.notices if notice.split()[1] == code]

    def close(self):
        self.file.close()
        self.socket.close()


class Endpoint:
    """A broker's port, wherever that broker runs."""

    def __init__(self, port):
        self.port = port
        self.address = f"{HOST}:{port}"
        self.peers = []

    def connect(self):
        self.peers.append(Peer(self.port))
        return self.peers[-1]

    def subscriber(self, *queries):
        peer = self.connect()
        peer.ok("MODE framed")
        for query in queries:
            peer.ok(f"SUBSCRIBE {query}")
        return peer

    def publish(self, messages, topic="default"):
        with contextlib.closing(Peer(self.port)) as peer:
            peer.ok(f"TOPIC {topic}")
            peer.send(b"\n".join(messages))
            return peer.sync()

    def stats(self):
        with contextlib.closing(Peer(self.port)) as peer:
            return json.loads(peer.ok("STATS"))

    def connected(self, wanted=True):
        wait_for(lambda: self.stats()["parent"]["connected"] == wanted)
        return self

    def hang_up(self):
        for peer in self.peers:
            peer.close()


class BrokerProcess(Endpoint):
    def __init__(self, log_file, args, env, port):
        super().__init__(port or free_port())
        self.command = ["seshat-broker", "serve", "--listen", self.address, *map(str, args)]
        self.env = {**os.environ, **(env or {})}
        self.log_file = log_file

    @property
    def log(self):
        return self.log_file.read_text()

    def start(self):
        with self.log_file.open("a") as log, Path(os.devnull).open() as nothing:
            starts = self.log.count('"listening"')
            self.process = launch(self.command, nothing, log, log, self.env)
        wait_for(lambda: self.log.count('"listening"') > starts or self.process.poll() is not None)
        assert self.process.poll() is None, self.log
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()

    def peak_memory(self):
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) << 10 for line in lines if line.startswith("VmHWM"))


@contextlib.contextmanager
def brokers(folder):
    """Yields a function that starts brokers. None of them may log a traceback."""
    started = []

    def serve(*args, config=None, env=None, port=None):
        stem = folder / f"broker-{len(started)}"
        if config is not None:
            stem.with_suffix(".toml").write_text(config)
            args += ("--config", stem.with_suffix(".toml"))
        started.append(BrokerProcess(stem.with_suffix(".log"), args, env, port))
        return started[-1].start()

    try:
        yield serve
    finally:
        for broker in started:
            broker.kill()
            broker.hang_up()
    for broker in started:
        assert "Traceback" not in broker.log, broker.log


class Relay:
    """A TCP proxy in front of a port, which records what is sent to that port."""

    def __init__(self, port):
        self.upward = bytearray()
        self.tamper = lambda data: data  # applied to what comes down
        self._target, self._open, self._sockets = port, True, []
        self._listener = socket.create_server((HOST, 0))
        self.port = self._listener.getsockname()[1]
        self.address = f"{HOST}:{self.port}"
        in_thread(self._accept)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self.cut()

    def cut(self):
        self._open = False
        for end in list(self._sockets):
            with contextlib.suppress(OSError), end:
                end.shutdown(socket.SHUT_RDWR)

    def mend(self):
        self._open = True

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                below, above = self._listener.accept()[0], socket.socket()
                self._sockets += [below, above]
                if self._open and not above.connect_ex((HOST, self._target)):
                    for end in (below, above):  # or each small frame would wait 40 ms for an acknowledgement
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    in_thread(self._carry, below, above, lambda data: self.upward.extend(data) or data)
                    in_thread(self._carry, above, below, lambda data: self.tamper(data))
                else:
                    below.close()

    @staticmethod
    def _carry(source, sink, change):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(change(data))
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)
