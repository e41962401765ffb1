"""A child broker's connection, at its parent."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from seshat.overlay.ends import Downstream
from seshat.overlay.link import LinkError, LinkToChild
from seshat.overlay.report import LinkReport, Report

from ..access.grants import Grants
from ..common.meter import Meter
from ..routing.branch import Branch
from .connection import LinkConnection

if TYPE_CHECKING:
    from ..node import Node


class ChildConnection(LinkConnection):
    end: LinkToChild

    def __init__(self, node: Node, grants: Grants) -> None:
        super().__init__(node.config)
        self._node = node
        self.grants = grants
        self._branch: Branch | None = None
        self._sent, self._stream = Meter(), Meter()
        self._share = 0.0
        self.end = LinkToChild(self, self._attach, self.terms)

    def take_over(self, transport: asyncio.Transport) -> None:
        super().take_over(transport)
        self._address = self.peer

    def work(self) -> None:
        super().work()
        self._node.partial_input.hold(self, 0 if self.end.ended else self.end.buffered)

    def holds_too_much(self, reason: str) -> None:
        self.end.leave(reason)

    def measure(self, now: float) -> None:
        if self._branch and self._branch.cursor.placed:
            self._sent.read(now, self.end.messages_sent)
            self._stream.read(now, self._branch.cursor.position)
            if self._stream.rate > 0:  # a stream at rest keeps its last share
                self._share = min(1.0, self._sent.rate / self._stream.rate)

    def report(self) -> Report:
        assert self._branch
        cursor = self._branch.cursor
        link = LinkReport(
            address=self._address,
            queries=len(self._branch.subscriptions),
            messages=self.end.messages_sent,
            bytes=self.end.bytes_sent,
            rate=round(self._sent.rate, 1),
            share=round(self._share, 4),
            backlog=max(0, self._node.router.position - cursor.position) if cursor.placed else 0,
        )
        return replace(self.end.report, link=link)

    def close(self, reason: str) -> None:
        super().close(reason)
        self._node.partial_input.hold(self, 0)
        if self in self._node.children:
            self._node.children.remove(self)
            self._node.throttle.info("a child left", child=self.end.report.name, reason=reason)
        else:
            self._node.throttle.warning(
                "turned a child away", host=self._address.rpartition(":")[0], reason=reason
            )

    def _attach(self, child: Downstream) -> Branch:
        if not self.grants.link:  # a reload may have come since the handshake
            raise LinkError("the user may no longer link")
        self._branch = Branch(self._node.router, child, self.grants, self._node.config.limits)
        self._node.children.append(self)
        self._node.throttle.info("a child linked", child=self.end.report.name)
        return self._branch
