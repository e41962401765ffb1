"""A STOMP client on a bare socket, which knows the protocol only from its specification."""

import socket
from typing import NamedTuple

from .brokers import HOST, TIMEOUT, free_port


class Frame(NamedTuple):
    command: str
    headers: dict  # as they were written, escapes and all
    body: bytes


def frame(command, body=b"", **headers):
    lines = [f"{name.replace('_', '-')}:{value}" for name, value in headers.items() if value is not None]
    return "\n".join([command, *lines, "", ""]).encode() + body + b"\0"


def send(body, topic="t", **headers):
    return frame("SEND", body, destination=f"/topic/{topic}", **headers)


def with_stomp(serve, *flags, **options):
    port = free_port()
    broker = serve("--stomp", f"{HOST}:{port}", *flags, **options)
    broker.stomp_port = port
    return broker


class Stomp:
    def __init__(self, broker):
        broker.peers.append(self)
        self.socket = socket.create_connection((HOST, broker.stomp_port), timeout=TIMEOUT)
        self.file = self.socket.makefile("rb")
        self.write = self.socket.sendall

    def connect(self, version="1.2", **headers):
        self.write(frame("CONNECT", accept_version=version, host="here", **headers))
        self.greeting = self.read()
        return self

    def read(self):
        """Returns the next frame, or None at the end of the connection."""
        while (command := self.file.readline()) == b"\n":
            pass
        if not command:
            return None
        headers = dict(line.decode()[:-1].split(":", 1) for line in iter(self.file.readline, b"\n"))
        body = self.file.read(int(headers.get("content-length", 0)) + 1)
        assert body.endswith(b"\0")
        return Frame(command.decode()[:-1], headers, body[:-1])

    def take(self, count):
        return [self.read() for _ in range(count)]

    def bodies(self, count):
        return [message.body for message in self.take(count)]

    def ask(self, command, body=b"", **headers):
        self.write(frame(command, body, receipt="r", **headers))
        return self.read()

    def ok(self, command, body=b"", **headers):
        answer = self.ask(command, body, **headers)
        assert answer[:2] == ("RECEIPT", {"receipt-id": "r"}), answer
        return self

    def subscribe(self, id="s", topic="t", **headers):
        return self.ok("SUBSCRIBE", id=id, destination=f"/topic/{topic}", **headers)

    def error(self):
        """Returns the ERROR frame that comes next, and ends the connection."""
        answer = self.read()
        assert answer.command == "ERROR", answer
        assert self.read() is None
        return answer

    def close(self):
        self.file.close()
        self.socket.close()
