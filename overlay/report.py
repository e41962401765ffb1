"""What a broker tells its parent about itself and the tree below it. Rates are messages a second."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

MAX_BROKERS = 10_000
MAX_LEVELS = 64
MAX_SOURCES = 1000
MAX_NAME_LENGTH = 255


class LinkReport(Struct):
    """A link as its parent sees it."""

    address: str
    queries: int
    messages: int
    bytes: int
    rate: float
    share: float  # of the root's recent stream
    backlog: int  # how many positions it lags behind the parent
    left_out: int = 0  # messages that the child wanted, but is too old to take


class SourceReport(Struct):
    """The state and the counters of one source."""

    name: str
    topic: str
    state: str  # starting, up, paused or down
    reason: str  # why it is down
    accepted: int
    rejected: int
    refused: int
    duplicates: int
    rate: float
    idle: float | None  # the seconds since anything came


class Report(Struct):
    """One broker, and the tree below it."""

    name: str
    connections: int = 0
    subscriptions: int = 0
    position: int = 0
    rate_in: float = 0
    rate_out: float = 0
    link: LinkReport | None = None
    sources: list[SourceReport] = []
    children: list[Report] = []


def trimmed(report: Report) -> Report:
    """Cuts a child's report down to fixed limits, since it becomes part of this broker's own."""
    left, sources_left = MAX_BROKERS, MAX_SOURCES

    def trim(report: Report, level: int) -> Report:
        nonlocal left, sources_left
        sources = report.sources[:sources_left]
        sources_left -= len(sources)
        kept = report.children[: left if level < MAX_LEVELS else 0]
        left -= len(kept)
        return replace(
            report,
            name=report.name[:MAX_NAME_LENGTH],
            link=report.link and replace(report.link, address=report.link.address[:MAX_NAME_LENGTH]),
            sources=[_shortened(source) for source in sources],
            children=[trim(child, level + 1) for child in kept],
        )

    return trim(report, 1)


def _shortened(source: SourceReport) -> SourceReport:
    texts = {key: getattr(source, key)[:MAX_NAME_LENGTH] for key in ("name", "topic", "state", "reason")}
    return replace(source, **texts)
