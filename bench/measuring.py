"""Measures in rounds, alternating between the two sides of a ratio, and checks every count."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from .figures import RATE, Figure, Findings, Other, Row, Target, Unit

T = TypeVar("T")

ROUNDS = 5  # after one that warms both sides up

Measure = Callable[[], float]
"""A function that does one round of work, and returns its figure."""


class BenchError(Exception):
    """An error in the measured work, which makes its figure meaningless."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise BenchError(f"{what}: expected {wanted!r:.200}, found {found!r:.200}")


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def repeated(step: Callable[[], int], seconds: float) -> Measure:
    """Measures the rate of `step`, which returns a count of messages, by repeating it for `seconds`."""

    def measure() -> float:
        start, count = time.perf_counter(), step()
        while (elapsed := time.perf_counter() - start) < seconds:
            count += step()
        return count / elapsed

    return measure


def counted(queries: int) -> str:
    return "1 query" if queries == 1 else f"{queries:,} queries"


class Side(NamedTuple):
    name: str
    measure: Measure
    is_peer: bool = False


@dataclass
class Bench:
    """One run of one suite."""

    quick: bool
    scratch: Path
    findings: Findings = field(default_factory=Findings)

    def size(self, full: T, *, quick: T) -> T:
        return quick if self.quick else full

    def seconds(self, full: float) -> float:
        return self.size(full, quick=full / 100)

    def measure(
        self,
        name: str,
        ours: Measure,
        beside: Side | None = None,
        *,
        unit: Unit = RATE,
        target: Target | None = None,
        peak: Callable[[], int] | None = None,
    ) -> Row:
        """Adds a row of several rounds. `peak` is called afterwards."""
        figure, other = Figure(unit, []), Figure(unit, [])
        for _ in range(self.size(1 + ROUNDS, quick=1)):
            figure.rounds.append(ours())
            if beside:
                other.rounds.append(beside.measure())
        del figure.rounds[:-ROUNDS], other.rounds[:-ROUNDS]
        row = Row(name, figure, beside and Other(beside.name, other, beside.is_peer), target, peak and peak())
        self.findings.rows.append(row)
        return row

    def record(self, name: str, value: float, unit: Unit, target: Target | None = None) -> None:
        """Adds a row for what is read once, such as memory."""
        self.findings.rows.append(Row(name, Figure(unit, [value]), target=target))
