"""NATS servers with JetStream, and a stream on them that takes one message at a time."""

import json
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from ..measuring import Bench, Measure, expect
from .load import pump
from .peers import nats
from .processes import until
from .servers import HOST, Server, free_port
from .wires import Tally, nats_wire

SUBJECT = "direct"  # and the stream's name
BUCKET = "KV_bench"
IN_FLIGHT = 2000


@contextmanager
def jetstream(bench: Bench, servers: int) -> Iterator[list[Server]]:
    """Starts NATS servers with JetStream, or none if NATS is not installed."""
    routes = [f"nats://{HOST}:{free_port()}" for _ in range(servers)]
    with ExitStack() as stack:
        started = []
        for number, own in enumerate(routes):
            options = ["--jetstream", f"--name=n{number}", f"--store_dir={bench.scratch / f'nats{number}'}"]
            if servers > 1:
                options += ["--cluster_name=bench", f"--cluster={own}", f"--routes={','.join(routes)}"]
            started.append(stack.enter_context(nats(bench, *options)))
        yield [server for server in started if server]


def create_stream(servers: list[Server]) -> None:
    """Creates a stream in files, with a replica on each server, and waits for their election."""
    config = {"name": SUBJECT, "subjects": [SUBJECT], "storage": "file", "num_replicas": len(servers)}
    until(lambda: "state" in _request(servers[0], "CREATE", config), "JetStream to create a stream")


def storing(stack: ExitStack, servers: list[Server], messages: list[bytes], seconds: float) -> Measure:
    """Measures acknowledged messages a second, from a plain socket that keeps thousands in flight."""
    create_stream(servers)
    answers = Tally(nats_wire(stack, servers[0].port, b"SUB answer 1\r\n"), b"}")  # each is one flat object
    block = b"".join(b"PUB %s answer %d\r\n%s\r\n" % (SUBJECT.encode(), len(body), body) for body in messages)

    def measure() -> float:
        rate = pump(answers.wire, block, lambda: answers.await_more(len(messages)), seconds, ahead=8)
        expect("messages stored", _request(servers[0], "INFO", {})["state"]["messages"], answers.total)
        return rate * len(messages)

    return measure


class KeyValueBucket:
    """A bucket of NATS's key-value store, in memory: a stream that keeps one message for each subject."""

    def __init__(self, stack: ExitStack, server: Server) -> None:
        config = {"name": BUCKET, "subjects": ["$KV.bench.>"], "storage": "memory", "max_msgs_per_subject": 1}
        until(lambda: "state" in _request(server, "CREATE", config, BUCKET), "JetStream to create a bucket")
        self._port = server.port
        self._answers = Tally(nats_wire(stack, server.port, b"SUB answer 1\r\n"), b"}")

    def puts(self, items: Iterable[tuple[bytes, bytes]]) -> list[bytes]:
        return [b"PUB $KV.bench.%b answer %d\r\n%b\r\n" % (key, len(value), value) for key, value in items]

    def put(self, puts: list[bytes]) -> None:
        """Sends updates, with thousands in flight, and waits until all are acknowledged."""
        for at in range(0, len(puts), IN_FLIGHT):
            self._answers.wire.sendall(b"".join(puts[at : at + IN_FLIGHT]))
            self._answers.await_more(IN_FLIGHT if at else 0)
        self._answers.await_more((len(puts) - 1) % IN_FLIGHT + 1)
        expect("an error from NATS", b"error" in self._answers.latest, False)

    def watch(self, keys: int) -> None:
        """Reads the first snapshot of a watcher."""
        config = {"deliver_policy": "last_per_subject", "ack_policy": "none", "filter_subject": "$KV.bench.>"}
        inbox = f"watcher{time.monotonic_ns()}"
        body = json.dumps({"stream_name": BUCKET, "config": config | {"deliver_subject": inbox}})
        with ExitStack() as stack:
            wire = nats_wire(stack, self._port, f"SUB {inbox} 1\r\n".encode())
            wire.sendall(f"PUB $JS.API.CONSUMER.CREATE.{BUCKET} created {len(body)}\r\n{body}\r\n".encode())
            Tally(wire, b"$").await_more(2 * keys)  # in each message's subject, and in that for its reply


def _request(server: Server, action: str, request: dict[str, Any], stream: str = SUBJECT) -> Any:
    """Makes a request of JetStream. The answer is empty if none comes, as before an election."""
    body = json.dumps(request)
    with ExitStack() as stack, suppress(TimeoutError):
        wire = nats_wire(stack, server.port, b"SUB reply 1\r\n")
        wire.settimeout(1)
        line = f"PUB $JS.API.STREAM.{action}.{stream} reply {len(body)}\r\n{body}\r\n"
        return json.loads(wire.ask(line.encode(), b"}\r\n").partition(b"\r\n")[2])
    return {}
