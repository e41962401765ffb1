"""Plain sockets that speak just enough of each protocol, so that no client library is being measured."""

import socket
import struct
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import dataclass

from ..measuring import BenchError, expect
from .servers import HOST

_DISCARDED = bytearray(1 << 20)


class Wire(socket.socket):
    def __init__(self, port: int) -> None:
        super().__init__()
        self.settimeout(60)
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.connect((HOST, port))

    def reset_on_close(self) -> None:
        """Makes `close` reset the connection, as a crash does.

        A plain close looks like a subscriber that has only stopped sending.
        """
        self.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    def take(self, max_size: int = 1 << 16) -> bytes:
        if data := self.recv(max_size):
            return data
        raise BenchError("the server closed a connection")

    def skip(self, size: int) -> None:
        while size:
            if not (taken := self.recv_into(_DISCARDED, min(size, len(_DISCARDED)))):
                raise BenchError("the server cut a subscriber off")
            size -= taken

    def ask(self, request: bytes, ending: bytes = b"\n") -> bytes:
        self.sendall(request)
        reply = self.take()
        while not reply.endswith(ending):
            reply += self.take()
        return reply

    def command(self, *commands: str) -> None:
        """Sends commands of the line protocol, which must all succeed, with nothing else in between."""
        replies = self.ask("".join(f"{command}\n" for command in commands).encode())
        while replies.count(b"\n") < len(commands):
            replies += self.ask(b"")
        expect("replies", [reply[:3] for reply in replies.splitlines()], [b"+OK"] * len(commands))


@dataclass
class Tally:
    """Counts replies of unknown length by a byte that each holds once."""

    wire: Wire
    mark: bytes
    total: int = 0
    surplus: int = 0  # come, but not yet awaited
    latest: bytes = b""

    def await_more(self, count: int) -> None:
        while self.surplus < count:
            self.latest = self.wire.take(1 << 18)
            self.surplus += self.latest.count(self.mark)
        self.surplus -= count
        self.total += count


@dataclass
class Route:
    """A publisher and its subscribers, over the line protocol."""

    publisher: Wire
    subscribers: list[Wire]

    def published_on(self, subject: bytes, message: bytes) -> bytes:
        return message + b"\n"

    def delivered_on(self, subject: bytes, message: bytes) -> bytes:
        return message + b"\n"

    def published(self, messages: list[bytes], wanted: list[bytes]) -> bytes:
        subjects = dict.fromkeys(messages, b"no") | dict.fromkeys(wanted, b"ok")
        return b"".join(self.published_on(subjects[message], message) for message in messages)

    def delivered(self, wanted: list[bytes]) -> bytes:
        return b"".join(self.delivered_on(b"ok", message) for message in wanted)

    def check_drained(self) -> None:
        for subscriber in self.subscribers:
            subscriber.command("PING")


class NatsRoute(Route):
    """A route through NATS, which cannot read a message, so the publisher puts the verdict in the subject."""

    def published_on(self, subject: bytes, message: bytes) -> bytes:
        return b"PUB %s %d\r\n%s\r\n" % (subject, len(message), message)

    def delivered_on(self, subject: bytes, message: bytes) -> bytes:
        return b"MSG %s 1 %d\r\n%s\r\n" % (subject, len(message), message)

    def check_drained(self) -> None:
        for subscriber in self.subscribers:
            expect("NATS's reply", subscriber.ask(b"PING\r\n"), b"PONG\r\n")


def route(stack: ExitStack, source: int, sink: int, queries: Iterable[str], *first: str) -> Route:
    """Connects a publisher to `source`, and a subscriber for each query to `sink`.

    Each connection starts with the commands in `first`.
    """

    def wire(port: int, last: str) -> Wire:
        made = stack.enter_context(Wire(port))
        made.command(*first, last)
        return made

    return Route(wire(source, "PING"), [wire(sink, f"SUBSCRIBE {query}") for query in queries])


def nats_wire(stack: ExitStack, port: int, request: bytes = b"") -> Wire:
    wire = stack.enter_context(Wire(port))
    wire.ask(b'CONNECT {"verbose":false}\r\n%sPING\r\n' % request, b"PONG\r\n")
    return wire


def nats_route(stack: ExitStack, source: int, sink: int, subjects: Iterable[bytes]) -> Route:
    """Connects a publisher to `source`, and a subscriber for each subject to `sink`."""
    wires = [nats_wire(stack, sink, b"SUB %s 1\r\n" % subject) for subject in subjects]
    publisher = nats_wire(stack, source)
    # An early PING would upset the count of bytes; the next is two minutes away. It comes after two seconds,
    # by when the subjects have also reached the other servers.
    for wire in wires:
        wire.ask(b"", b"PING\r\n")
        wire.sendall(b"PONG\r\n")
    return NatsRoute(publisher, wires)
