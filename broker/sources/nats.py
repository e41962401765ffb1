"""The source for `nats://HOST:PORT/SUBJECT`: a subscription in core NATS, which keeps nothing for us."""

import asyncio
from functools import partial

from nats.aio.msg import Msg

from ..access.tls import client_context
from ..bridges.nats import NatsLink, subject_of
from ..config import SourceSettings
from ..publishing import Intake
from .records import Inbox, RecordSource

MAX_PENDING = 64 << 20  # in the library, while the inbox is full


class NatsSource(RecordSource):
    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self._subject = subject_of(settings.url, wildcards=True)
        secure = settings.ca or settings.cert
        self._tls = client_context(settings.ca, settings.cert, settings.key) if secure else None

    async def receive(self, inbox: Inbox) -> None:
        async def received(message: Msg) -> None:
            inbox.put(message.data, {**(message.headers or {}), "nats-subject": message.subject})
            if inbox.full:
                await inbox.room()

        link = NatsLink(self.settings.url, self.login, self._tls, self.limits.handshake_timeout)
        link.on_drop = partial(self.publisher.reject, "the broker had no room, and NATS does not wait")
        try:
            await link.open()
            queue = self.settings.group or ""
            await link.wait(
                link.client.subscribe(self._subject, queue, received, pending_bytes_limit=MAX_PENDING)
            )
            await link.confirm()
            self.up()
            await link.wait(asyncio.Future())
        finally:
            await link.close()
