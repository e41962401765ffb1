"""Publishes each match to a topic of this broker's own tree, where a group or any subscriber can read it."""

import asyncio
from collections.abc import Sequence

from seshat.filters.batch import Batch, bad_messages
from seshat.filters.errors import MessageError
from seshat.filters.headers import encode_headers
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import BatchReceipt
from seshat.overlay.topics import is_topic

from ..common.errors import BrokerError
from .base import Destination, Endpoint, SomeRefusedError, UnavailableError
from .match import Match


class OwnTopic(Destination):
    """A topic. A match is published with the grants of its saved query's user."""

    batch_size = 100

    def __init__(self, endpoint: Endpoint) -> None:
        if endpoint.url.host or not is_topic(endpoint.url.path):
            raise ValueError("expected a topic's name after the colon, as in topic:detections")
        assert endpoint.host
        self._endpoint, self._host, self._topic = endpoint, endpoint.host, endpoint.url.path

    async def send(self, matches: Sequence[Match]) -> None:
        if not self._host.intake.router.root_status.connected:
            raise UnavailableError("the broker is not connected to the root")
        bodies = await asyncio.to_thread(lambda: list(map(self._endpoint.body, matches)))
        await self._host.intake.room()
        # Each is a batch of its own, so that its receipt says whether just that match was refused.
        receipts = await asyncio.gather(*map(self._publish, matches, bodies))
        if failure := next((receipt.failure for receipt in receipts if receipt.failure), None):
            raise UnavailableError(failure)
        refused = {
            at: each.reason or "it was not admitted" for at, each in enumerate(receipts) if each.refused
        }
        if refused:
            raise SomeRefusedError(refused)

    async def close(self) -> None:
        pass

    async def _publish(self, match: Match, body: bytes) -> BatchReceipt:
        intake, grants = self._host.intake, self._host.users.grants_of(match.user)
        if self._is_target(match.topic):  # or a saved query could match its own output for ever
            return BatchReceipt(
                refused=1, reason=f"it is from {match.topic}, to which a destination publishes"
            )
        try:
            grants.require_publish(self._topic)
            batch = Batch.of([body], [encode_headers(match.all_headers())])
            if bad := bad_messages(batch, intake.names, intake.limits.message_size, intake.limits.depth):
                raise bad[0]
        except (BrokerError, MessageError) as error:
            return BatchReceipt(refused=1, reason=str(error))
        receipt: asyncio.Future[BatchReceipt] = asyncio.get_running_loop().create_future()
        intake.router.publish(Envelope(self._topic, batch), grants, receipt.set_result)
        return await asyncio.shield(receipt)

    def _is_target(self, topic: str) -> bool:
        urls = (settings.url for settings in self._host.settings.values())
        return topic == self._topic or any(url and (url.scheme, url.path) == ("topic", topic) for url in urls)
