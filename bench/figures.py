"""A suite's results: figures, their targets, and the rows that show them."""

import math
import statistics
from dataclasses import dataclass, field
from typing import NamedTuple


class Unit(NamedTuple):
    symbol: str
    size: float = 1  # in seconds, bytes, or messages a second
    more_is_better: bool = False

    def show(self, value: float) -> str:
        """Formats a value to three significant digits."""
        rounded = float(f"{value / self.size:.3g}")
        decimals = max(0, 2 - math.floor(math.log10(abs(rounded)))) if rounded else 0
        return f"{rounded:,.{decimals}f}{self.symbol}"


RATE = Unit("/s", more_is_better=True)
RATIO = Unit("×")
PERCENT = Unit("%", 0.01)
MILLISECONDS, MICROSECONDS = Unit(" ms", 1e-3), Unit(" µs", 1e-6)
KILOBYTES, MEGABYTES = Unit(" KB", 1e3), Unit(" MB", 1e6)


@dataclass(frozen=True)
class Figure:
    unit: Unit
    rounds: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.rounds)

    def __truediv__(self, other: "Figure") -> "Figure":
        """Divides round by round, so that a change in the machine's speed affects both sides alike."""
        return Figure(RATIO, [ours / theirs for ours, theirs in zip(self.rounds, other.rounds, strict=True)])

    def __str__(self) -> str:
        if len(self.rounds) == 1 or not self.median:
            return self.unit.show(self.median)
        spread = (max(self.rounds) - min(self.rounds)) / 2 / abs(self.median)
        return f"{self.unit.show(self.median)} ±{spread:.0%}"


class Target(NamedTuple):
    least: float = -math.inf
    most: float = math.inf

    def show(self, unit: Unit) -> str:
        sign, bound = ("≥", self.least) if self.most == math.inf else ("≤", self.most)
        return f"{sign} {bound / unit.size:,g}{unit.symbol}"


class Other(NamedTuple):
    """The figure that ours is compared with: a peer's, or this product's in another setting."""

    name: str
    figure: Figure
    is_peer: bool = False


@dataclass
class Row:
    name: str
    figure: Figure
    other: Other | None = None
    target: Target | None = None  # on the ratio, if there is one
    peak: int | None = None
    remark: str = ""
    is_detail: bool = False  # it is printed, but left out of the manual

    @property
    def judged(self) -> Figure:
        return self.figure / self.other.figure if self.other else self.figure

    @property
    def missed(self) -> bool:
        return self.target is not None and not self.target.least <= self.judged.median <= self.target.most

    @property
    def peer_wins(self) -> bool:
        if not (self.other and self.other.is_peer):
            return False
        return self.judged.median < 1 if self.figure.unit.more_is_better else self.judged.median > 1


@dataclass
class Findings:
    rows: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    versions: set[str] = field(default_factory=set)  # of the peers
    curves: dict[str, dict[int, float]] = field(default_factory=dict)  # rates by the number of queries
