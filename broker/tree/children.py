"""The connections of a broker's children, and the measurements of their links."""

import asyncio
import time
from collections.abc import Callable, Iterator

from msgspec.structs import replace

from seshat.overlay.link import LinkError, LinkSettings, LinkToChild
from seshat.overlay.report import LinkReport, Report
from seshat.overlay.stream import Downstream

from ..access.users import Login, UserChanges
from ..common.logger import Throttle
from ..common.meter import Meter
from ..config import Limits
from ..network.input import InputBudget
from ..routing.router import Router
from .child_broker import ChildBroker
from .connection import LinkConnection


class Children:
    """The child brokers that are linked to this one."""

    def __init__(
        self,
        router: Router,
        limits: Limits,
        settings: Callable[[], LinkSettings],
        input_budget: InputBudget,
        throttle: Throttle,
    ) -> None:
        self.router = router
        self.limits = limits
        self.settings = settings
        self.input_budget = input_budget
        self.throttle = throttle
        self.linked: list[ChildConnection] = []

    def __iter__(self) -> Iterator["ChildConnection"]:
        return iter(list(self.linked))

    @property
    def lagging(self) -> bool:
        """Whether some child has not yet confirmed all of the stream that it wants."""
        unsent = any(position <= self.router.position for position in self.router.needs())
        return unsent or any(child.end.awaits_credit for child in self.linked)

    def adopt(self, transport: asyncio.Transport, login: Login, id: int) -> None:
        """Takes over the socket of a client that has asked to become a link."""
        ChildConnection(self, login, id).take_over(transport)

    def sign_out(self, changes: UserChanges) -> None:
        """Ends the links whose user or token is gone, and those of users that may no longer link."""
        for child in self:
            if changes.ends(child.login) or not child.login.grants.link:
                child.end.leave("the users have changed")

    def close(self) -> None:
        for child in self:
            child.end.leave("the parent is stopping")


class ChildConnection(LinkConnection):
    """One child's connection. It counts as linked from the child's `Hello` on."""

    end: LinkToChild

    def __init__(self, children: Children, login: Login, id: int) -> None:
        super().__init__(children.limits)
        self.id = id
        self.since = time.time()
        self.login = login
        self.end = LinkToChild(self, self._attach, children.settings())
        self._children = children
        self._sent, self._stream = Meter(), Meter()
        self._share = 0.0

    @property
    def cursor_owner(self) -> object:
        return self._child.cursor.owner

    @property
    def widened(self) -> bool:
        """Whether it is sent all messages of its topics, as its queries are too costly."""
        return self._child.interests.widened

    def work(self) -> None:
        super().work()
        self._children.input_budget.hold(self, 0 if self.end.ended else self.end.buffered)

    def holds_too_much(self, reason: str) -> None:
        self.end.leave(reason)

    def measure(self, now: float) -> None:
        if self._child.cursor.started:
            self._sent.read(now, self.end.messages_sent)
            self._stream.read(now, self._child.cursor.position)
            if self._stream.rate > 0:  # a stream at rest keeps its last share
                self._share = min(1.0, self._sent.rate / self._stream.rate)

    def report(self) -> Report:
        cursor = self._child.cursor
        link = LinkReport(
            address=self.peer,
            queries=len(self._child.interests),
            messages=self.end.messages_sent,
            bytes=self.end.bytes_sent,
            rate=round(self._sent.rate, 1),
            share=round(self._share, 4),
            backlog=max(0, self._children.router.position - cursor.position) if cursor.started else 0,
            left_out=self.end.left_out,
        )
        return replace(self.end.report, link=link)

    def close(self, reason: str) -> None:
        super().close(reason)
        children = self._children
        children.input_budget.hold(self, 0)
        if self in children.linked:
            children.linked.remove(self)
            children.throttle.info("a child left", child=self.end.report.name, reason=reason)
        else:
            children.throttle.warning("turned a child away", host=self.peer.rpartition(":")[0], reason=reason)

    def _attach(self, link: Downstream) -> ChildBroker:
        if not self.login.grants.link:  # a reload may have come since the handshake
            raise LinkError("the user may no longer link")
        children = self._children
        self._child = ChildBroker(children.router, link, self.login.grants, children.limits)
        children.linked.append(self)
        children.throttle.info("a child linked", child=self.end.report.name)
        return self._child
