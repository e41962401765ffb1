"""The state of the broker itself: for its parent, its metrics, its health check and its calls."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from seshat.filters.scan import SCANNER
from seshat.overlay.report import Report

from ..access.grants import Grants
from ..common.meter import Meter
from ..common.version import VERSION
from ..network.output import OutputBudget
from ..root import Root
from ..routing.router import Router
from ..saved import SavedQueries
from ..session import Sessions
from ..sources.supervisor import Sources
from ..storage import DataDir
from ..tree import Children, Dialler
from .calls import Arguments, call


@dataclass
class Monitor:
    """Reads the counters of a broker's parts. It has either a `root` or a `dialler`."""

    router: Router
    sessions: Sessions
    sources: Sources
    saved: SavedQueries
    children: Children
    output: OutputBudget
    root: Root | None
    dialler: Dialler | None
    data_dir: DataDir | None
    _rate_in: Meter = field(default_factory=Meter)
    _rate_out: Meter = field(default_factory=Meter)

    def tick(self, now: float) -> None:
        self._rate_in.read(now, self.router.counters.messages_in)
        self._rate_out.read(now, self.router.counters.messages_out)
        self.router.topic_counts.tick(now)
        for child in self.children:
            child.measure(now)

    def report(self) -> Report:
        return Report(
            self.sessions.broker_name,
            connections=len(self.sessions),
            subscriptions=sum(len(each.subscriptions) + len(each.memberships) for each in self.sessions),
            position=self.router.position,
            rate_in=round(self._rate_in.rate, 1),
            rate_out=round(self._rate_out.rate, 1),
            sources=self.sources.report(),
            children=[child.report() for child in self.children],
        )

    def health(self) -> dict[str, object]:
        """Returns the health. A child without its root is healthy, as a restart would lose its messages."""
        damage = self.data_dir and self.data_dir.damage
        status = {"status": "damaged", "damage": damage} if damage else {"status": "ok"}
        return {**status, "connected": self.router.root_status.connected}

    def gauges(self) -> Iterator[tuple[str, float, str]]:
        """Yields the name, the value and the meaning of each metric that can go up and down."""
        report = self.report()
        lags = [child.link.backlog for child in report.children if child.link]
        pending = sum(queue.pending for queue in self.output.backed_up)
        yield "connections", report.connections, "Clients connected, on every protocol."
        yield "subscriptions", report.subscriptions, "Subscriptions of those clients."
        yield "pending_bytes", pending, "Output that waits for slow readers."
        yield "position", report.position, "The position that this broker has delivered up to."
        yield "root_reachable", self.router.root_status.connected, "1 while connected to the root."
        yield "children", len(report.children), "Child brokers linked to this one."
        yield "child_backlog_max", max(lags, default=0), "Positions by which the slowest child lags."
        isolated = len(self.router.table.isolated) + sum(child.widened for child in self.children)
        down = sum(source.state == "down" for source in report.sources)
        failing = sum(bool(sender.failure) for sender in self.saved.senders.by_name.values())
        yield "isolated_subscribers", isolated, "Subscribers and children whose queries are too costly."
        yield "sources_down", down, "Sources of this broker that are down."
        yield "destinations_failing", failing, "Destinations whose matches are stuck."
        yield "data_damaged", bool(self.data_dir and self.data_dir.damage), "1 once damage has been found."
        groups = list(self.sessions.groups)
        yield "groups", len(groups), "Groups at this broker."
        yield "group_members", sum(len(each.clients) for each in groups), "Members of those groups."
        yield "group_waiting", sum(each.waiting for each in groups), "Matches that wait for a member."
        yield "group_unacknowledged", sum(each.unacknowledged for each in groups), "Matches with a member."
        if self.dialler:
            yield "parent_queries", len(self.dialler.uplink.interests), "Queries registered with the parent."
        if self.root:
            log, state = self.root.log.report(), self.root.state.report().values()
            yield "log_size_bytes", log.bytes, "What the log holds."
            yield "log_age_seconds", log.seconds, "How far back the log reaches."
            yield "state_keys", sum(topic.keys for topic in state), "Keys that have a current message."
            yield "state_size_bytes", sum(topic.bytes for topic in state), "What current state holds."

    @call("stats")
    async def stats(self, grants: Grants, arguments: Arguments) -> object:
        grants.require_admin()
        report, dialler = self.report(), self.dialler
        parent = dialler and {
            "address": str(dialler.address),
            "connected": self.router.root_status.connected,
            "queries": len(dialler.uplink.interests),
        }
        return {
            "name": report.name,
            "version": VERSION,
            "scanner": SCANNER,
            "connections": report.connections,
            "subscriptions": report.subscriptions,
            **self.router.counters.as_dict(),
            "position": report.position,
            "sources": report.sources,
            "children": report.children,
            "parent": parent,
            "log": self.root and self.root.log.report(),
            "state": self.root and self.root.state.report(),
            "damage": self.data_dir and self.data_dir.damage,
        }

    @call("tree")
    async def tree(self, grants: Grants, arguments: Arguments) -> object:
        grants.require_admin()
        return self.report()

    @call("whoami")
    async def whoami(self, grants: Grants, arguments: Arguments) -> object:
        return {
            "broker": self.sessions.broker_name,
            "version": VERSION,
            "user": grants.user,
            "publish": grants.publish,
            "subscribe": grants.subscribe,
            "restrict": grants.restrict_text,
            "link": grants.link,
            "admin": grants.admin,
        }
