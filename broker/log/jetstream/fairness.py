"""Keeps a busy root from winning every race to write.

A root that lost a race announces a claim, and the others wait until it has written. This is only for
fairness: if a notice is lost or a root dies, the stream still takes one record at a time.
"""

import asyncio
import secrets
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

CLAIM_TIMEOUT = 2.0  # for a root that made a claim and has said nothing since


class ClaimNotice(msgspec.Struct, array_like=True):
    root: str
    latest: int  # the number of the last record that it knows of
    claim: int | None  # the same, as it was when the root began to wait


class WriteClaims:
    def __init__(self, notify: Callable[[bytes], None]) -> None:
        self.latest = 0
        self.changed: Callable[[], None] = lambda: None
        self._notify = notify
        self._root = secrets.token_hex(8)
        self._claim: int | None = None
        self._others: dict[tuple[int, str], float] = {}  # their claims, and when each lapses
        self._received = asyncio.Event()

    def claim(self) -> None:
        self._announce(self.latest if self._claim is None else self._claim)

    def withdraw(self) -> None:
        if self._claim is not None:
            self._announce(None)

    def wrote(self, number: int) -> None:
        self.latest = max(self.latest, number)
        self._announce(None)

    def receive(self, data: bytes) -> None:
        try:
            notice = msgspec.msgpack.decode(data, type=ClaimNotice)
        except ValueError:
            return
        now = time.monotonic()
        self._others = {key: end for key, end in self._others.items() if key[1] != notice.root and end > now}
        if notice.claim is not None:
            self._others[notice.claim, notice.root] = now + CLAIM_TIMEOUT
        self._received.set()
        if notice.latest > self.latest:
            self.latest = notice.latest
            self.changed()

    async def wait(self, previous: int) -> bool:
        """Waits for earlier claims. Returns False if this root must first make a claim and catch up."""
        while self.latest <= previous:
            now, mine = time.monotonic(), self._claim
            ahead = [end for key, end in self._others.items() if mine is None or key < (mine, self._root)]
            if max(ahead, default=now) <= now:
                return True
            if mine is None:
                break
            self._received.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(max(ahead) - now):
                    await self._received.wait()
        return False

    def _announce(self, claim: int | None) -> None:
        self._claim = claim
        self._notify(msgspec.msgpack.encode(ClaimNotice(self._root, self.latest, claim)))
