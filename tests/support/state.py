"""Keyed topics for tests, and a reader of what the line protocol says of them."""

import json
from datetime import UTC, datetime, timedelta

from .access import token_of
from .brokers import Peer

TRACKS = '[topics.t]\nkey = ["id"]\nexpires = "stale"\ndelete = "op = drop"\nremoves = "replaces"\n'
LIVE, RESET = "LIVE", "RESET"


def track(key, v, **more):
    attributes = "".join(f' {name}="{value}"' for name, value in more.items())
    return f'<u id="{key}" v="{v}"{attributes}/>'.encode()


def in_seconds(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


class Watcher(Peer):
    """Reads one subscription. An event is a message, LIVE, RESET, or the reason and the parts of a key."""

    def __init__(self, broker, subscription, user=None):
        super().__init__(broker.port)
        broker.peers.append(self)
        self.metas, self.positions = [], []
        self.ok("MODE framed")
        if user:
            self.ok(f"AUTH {user} {token_of(user)}")
        self.ok(f"SUBSCRIBE {subscription}")

    def event(self):
        while True:
            kind, _, rest = (line := self.line()).partition(" ")
            if kind in ("MSG", "GONE", "LIVE"):
                self.positions.append(int(rest.split()[0]))
            match kind:
                case "META":
                    self.metas.append(json.loads(rest))
                case "MSG":
                    return self.file.read(int(rest.split()[3]) + 1)[:-1]
                case "GONE":
                    reason, key = rest.split(" ", 4)[3:]
                    return reason, *json.loads(key)
                case "LIVE" | "RESET":
                    return kind
                case _ if kind != "POS" and not line.startswith(("-WARN unknown-field", "-WARN no-parent")):
                    return line

    def take(self, count):
        return [self.event() for _ in range(count)]

    def snapshot(self):
        return list(iter(self.event, LIVE))


def snapshot(broker, query="*", user=None):
    return Watcher(broker, f"--current {query}", user).snapshot()
