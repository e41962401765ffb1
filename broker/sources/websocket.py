"""The source for `ws://` and `wss://`: each message of a WebSocket is a record."""

import asyncio
from typing import Literal

import aiohttp

from seshat.filters.scan.document import too_large

from ..config import SourceSettings
from ..publishing import Intake
from .base import SourceError
from .records import Inbox, RecordSource
from .web_client import WebClient, failure_reason

PING_INTERVAL = 30.0
CLOSE_TIMEOUT = 0.3
# The library hangs up at its limit, and what the server sends until the next connection is missed. So it
# reads this much more than a message may have, to leave it to us to reject one.
SIZE_MARGIN = 64 << 20


class WebSocketSource(RecordSource):
    """Connects to a WebSocket, sends the texts of `send`, and publishes each message that it receives."""

    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self._client = WebClient(settings, self.login)

    async def receive(self, inbox: Inbox) -> None:
        try:
            async with self._client.session() as session, await self._connect(session) as connection:
                for text in self.settings.send:
                    await connection.send_str(text)
                self.up()
                async for frame in connection:
                    if frame.type == aiohttp.WSMsgType.ERROR:
                        raise self._error_for(frame.data)
                    inbox.put(frame.data)
                    if inbox.full:
                        await inbox.room()
        except aiohttp.WSServerHandshakeError as error:
            raise SourceError(
                f"the server answered with status {error.status}, and not as a WebSocket"
            ) from None
        except aiohttp.ClientError as error:
            raise SourceError(failure_reason(error)) from None

    async def _connect(
        self, session: aiohttp.ClientSession
    ) -> "aiohttp.ClientWebSocketResponse[Literal[False]]":
        async with asyncio.timeout(self.limits.handshake_timeout):
            return await session.ws_connect(
                self._client.url,
                timeout=aiohttp.ClientWSTimeout(ws_close=CLOSE_TIMEOUT),
                heartbeat=PING_INTERVAL,
                max_msg_size=self.limits.message_size + SIZE_MARGIN,
                decode_text=False,
            )

    def _error_for(self, error: object) -> SourceError:
        if not isinstance(error, aiohttp.WebSocketError):
            return SourceError("the server no longer answers")
        if error.code == aiohttp.WSCloseCode.MESSAGE_TOO_BIG:
            self.publisher.reject(str(too_large(self.limits.message_size)))
            return SourceError("the server sent a message that is too large to skip")
        return SourceError("the server broke the WebSocket protocol")
