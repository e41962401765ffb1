"""Sends matches to a destination with several recipients, such as mail, where each may fail by itself."""

import asyncio
from functools import partial

from ..common.logger import Throttle
from ..destinations import Match
from ..destinations.base import (
    Endpoint,
    ListDestination,
    RefusedError,
    UnavailableError,
)
from ..storage import Database
from . import outbox
from .outbox import Ref
from .runner import QueryRunner
from .sender import GrantCheck, Sender


class RecipientSender(Sender):
    """The queue of one recipient, for the matches that it deferred while the other recipients took them."""

    def __init__(
        self, name: str, destination: ListDestination, endpoint: Endpoint, throttle: Throttle, recipient: str
    ) -> None:
        super().__init__(name, destination.only(recipient), endpoint, throttle)
        self._queue = outbox.recipient_queue(name, recipient)
        self._arriving = 0  # matches that are on their way into its queue

    @property
    def is_behind(self) -> bool:
        return bool(self._arriving) or self.wanted.is_set() or not self._found_empty

    def take(self, ref: Ref) -> None:
        """Adds a match to this recipient's queue."""

        def arrived() -> None:
            self._arriving -= 1
            self.wanted.set()

        self._arriving += 1
        self._runner.writer.add(partial(outbox.enqueue, queue=self._queue, ref=ref), then=arrived)


class ListSender(Sender):
    """Sends each match to all recipients at once. One that is deferred goes on in a queue of its own.

    So the others get no match twice and do not wait, and every recipient still gets them all, in order.
    """

    _destination: ListDestination

    def __init__(
        self, name: str, destination: ListDestination, endpoint: Endpoint, throttle: Throttle
    ) -> None:
        super().__init__(name, destination, endpoint, throttle)
        self._recipients = {
            recipient: RecipientSender(name, destination, endpoint, throttle, recipient)
            for recipient in destination.recipients
        }

    @property
    def failure(self) -> str | None:
        return self._failure or next(
            (each.failure for each in self._recipients.values() if each.failure), None
        )

    async def hold(self) -> None:
        await asyncio.gather(super().hold(), *(sender.hold() for sender in self._recipients.values()))

    def end(self) -> None:
        super().end()
        for sender in self._recipients.values():
            sender.end()

    async def run(self, database: Database, runner: QueryRunner, allowed: GrantCheck) -> None:
        runner.writer.add(
            partial(outbox.refuse_former_recipients, destination=self.name, recipients=self._recipients)
        )
        async with asyncio.TaskGroup() as tasks:  # the recipients start first, to learn who is behind
            for sender in self._recipients.values():
                tasks.create_task(sender.run(database, runner, allowed))
            tasks.create_task(super().run(database, runner, allowed))

    async def _send(self, matches: dict[Ref, Match]) -> None:
        [(ref, match)] = matches.items()
        ready = [recipient for recipient, sender in self._recipients.items() if not sender.is_behind]
        errors = await self._destination.send_to(match, ready) if ready else {}
        if ready and len(errors) == len(ready):  # nobody took it, so the fault may lie in the settings
            raise UnavailableError(min(errors.values(), key=lambda error: isinstance(error, RefusedError)))
        refusal = None
        for recipient, sender in self._recipients.items():
            if isinstance(error := errors.get(recipient), RefusedError):
                refusal = self._log_refusal(error)
            elif error or recipient not in ready:
                sender.take(ref)
        self._settle([ref], refusal)
