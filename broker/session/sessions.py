"""The sessions of a broker's connected clients."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from ..access.grants import Grants
from ..access.users import UserChanges
from .hints import link_denials
from .services import Services
from .session import Session, SessionClient


@dataclass(eq=False)
class Sessions(Services):
    """Opens and lists the sessions, and tells them of changes that concern them all."""

    def __post_init__(self) -> None:
        self._connected: set[Session] = set()
        self._ids = itertools.count(1)
        self._root_status = self.intake.router.root_status
        self.intake.router.observers.add(self._check_links)

    def __len__(self) -> int:
        return len(self._connected)

    def __iter__(self) -> Iterator[Session]:
        return iter(list(self._connected))

    def open(self, client: SessionClient, peer: str, grants: Grants | None = None) -> Session:
        """Opens a session for a new connection. Without `grants`, the client has yet to sign in."""
        grants = grants or self.users.anonymous
        session = Session(self, next(self._ids), client, peer, grants, self._connected.discard)
        self._connected.add(session)
        return session

    def sign_out(self, changes: UserChanges) -> None:
        for session in self:
            if changes.ends(session.login):
                session.client.goodbye("denied", "the users have changed; sign in again")

    def _check_links(self) -> None:
        """Warns the subscriptions whose topics the links may no longer receive."""
        before, now = self._root_status, self.intake.router.root_status
        self._root_status = now
        if now.granted == before.granted:
            return
        news = cache(lambda topics: set(link_denials(now, topics)).difference(link_denials(before, topics)))
        for session in self:
            for name, topics in session.topics_by_name():
                for hint in news(topics):
                    session.client.warn(name, *hint)
