"""JSON messages of three shapes. A Python function and a program for jq each say what the query must find."""

import json
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .workload import Query, Workload

Object = dict[str, Any]


@dataclass(frozen=True)
class JsonWorkload(Workload):
    program: str
    holds: Callable[[Object], bool]

    @cached_property
    def wanted(self) -> list[bytes]:
        return [message for message in self.messages if self.holds(json.loads(message))]


def shapes() -> dict[str, JsonWorkload]:
    return {
        "Sensor events": events(),
        "Logs with dotted keys and escapes": _workload(
            _log_line,
            "log.level = error & message % timeout",
            'select(.["log.level"] == "error" and (.message | contains("timeout")))',
            lambda line: line["log.level"] == "error" and "timeout" in line["message"],
        ),
        "Arrays of numbers": _workload(
            _route, "path = 7", "select(any(.path[]; . == 7))", lambda route: 7 in route["path"]
        ),
    }


def events() -> JsonWorkload:
    """Nested objects with the same keys every time, as most feeds have."""
    return _workload(
        _event,
        "level >= 4.5 & place % North | network = n7",
        'select(.reading | .level >= 4.5 and (.place | contains("North")) or .network == "n7")',
        lambda event: (
            ((each := event["reading"])["level"] >= 4.5 and "North" in each["place"])
            or each["network"] == "n7"
        ),
    )


def _workload(
    make: Callable[[random.Random, int], Object], query: str, program: str, holds: Callable[[Object], bool]
) -> JsonWorkload:
    chance = random.Random(3)
    messages = [json.dumps(make(chance, number), separators=(",", ":")).encode() for number in range(2000)]
    return JsonWorkload(messages, [Query(query, "")], program, holds)


def _event(chance: random.Random, number: int) -> Object:
    code, place = (
        f"{chance.randrange(10**8):08}",
        f"{chance.choice(['North', 'South', 'East'])} Station {number}",
    )
    reading: Object = {
        "level": round(chance.uniform(0, 5), 2),
        "place": place,
        "time": 1_760_000_000_000 + number,
    }
    reading |= {
        kind: f"https://sensors.example.org/{kind}/readings/{code}" for kind in ("page", "detail", "history")
    }
    reading |= {f"extra{n}": chance.choice([None, None, chance.randrange(500)]) for n in range(8)}
    reading |= {"network": f"n{chance.randrange(30)}", "code": code, "reviewed": chance.random() < 0.3}
    reading |= {f"error{n}": round(chance.random(), chance.randint(2, 5)) for n in range(5)}
    position = [round(chance.uniform(-90, 90), 5) for _ in range(3)]
    return {
        "kind": "reading",
        "reading": reading,
        "site": {"kind": "point", "position": position},
        "id": code,
    }


def _log_line(chance: random.Random, number: int) -> Object:
    """Its keys differ from one line to the next."""
    problem = chance.choice(["timeout", "refused", "reset", "déjà vu"])
    line: Object = {
        "@timestamp": f"2026-03-01T10:{number // 60 % 60:02}:{number % 60:02}.{chance.randrange(1000):03}Z",
        "log.level": chance.choice(["info", "info", "warn", "error"]),
        "message": f'request "{chance.randrange(10**9):x}" ended: {problem}\n\tat C:\\app.py:{number}',
    }
    optional = ["host.name", "service.name", "trace.id", "user.id", "url.path", "http.method", "process.pid"]
    return line | {key: f"{chance.randrange(16**12):x}" for key in optional if chance.random() < 0.7}


def _route(chance: random.Random, number: int) -> Object:
    def numbers(count: int, limit: int) -> list[int]:
        return [chance.randrange(limit) for _ in range(count)]

    labels = [numbers(2, 65_536) for _ in range(chance.randrange(20))]
    return {
        "id": number,
        "path": numbers(chance.randint(2, 9), 80),
        "labels": labels,
        "delays": numbers(12, 10**6),
    }
