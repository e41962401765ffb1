"""`seshat-broker publish`"""

import asyncio
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from typing import TypeVar

import click

from seshat.filters.batch import Batch
from seshat.filters.framing import MESSAGE_SIZE

from ..client import Client, wire
from ..errors import BrokerError
from ..input import InputOptions
from .connecting import Target, client_options
from .errors import complain
from .inputs import Inputs, input_options
from .running import run

T = TypeVar("T")

WINDOW = 8  # batches on their way, so that reading goes on during a round trip
STEP = 0.01  # with --rate, the seconds' worth that is sent at once
MOST_REASONS = 20


@click.command()
@click.argument("files", nargs=-1, metavar="[FILE]...")
@click.option("--topic", default="default", metavar="NAME", help="Where to publish. Default: default.")
@click.option("--rate", type=click.FloatRange(0, min_open=True), metavar="N", help="Messages a second.")
@input_options
@client_options
def command(
    files: tuple[str, ...], topic: str, rate: float | None, input_options: InputOptions, target: Target
) -> None:
    """Publish the messages of files, or of standard input.

    Exits with 0 once the root has them all, and with 2 if any was not accepted.
    """
    wire.topic(topic)  # a bad name is told now, not when a pipe's first message comes
    if not run(_publish(files, input_options, rate, target.make(Client), topic)):
        sys.exit(2)


async def _publish(
    files: Sequence[str], options: InputOptions, rate: float | None, client: Client, topic: str
) -> bool:
    async with client:
        inputs = Inputs(files, options, message_size=client.message_size or MESSAGE_SIZE)
        sender = Sender(client, topic)
        await sender.send(iter(inputs) if rate is None else paced(inputs, rate))
    if lost := inputs.rejected + sender.lost:
        complain(f"not accepted: {lost:,} of {lost + sender.confirmed:,} messages")
    return not (lost or inputs.failed)


class Sender:
    def __init__(self, client: Client, topic: str) -> None:
        self.confirmed = self.lost = 0
        self._client = client
        self._topic = topic
        self._window = asyncio.Semaphore(WINDOW)
        self._reasons: set[str] = set()

    async def send(self, batches: Iterator[Iterable[bytes]]) -> None:
        """The first failure ends it, even while the input is silent."""
        try:
            async with asyncio.TaskGroup() as sending:
                while batch := await _next_in_thread(batches):
                    await self._window.acquire()
                    sending.create_task(self._send(batch))
        except ExceptionGroup as failures:
            if isinstance(first := failures.exceptions[0], BrokerError):
                first = BrokerError(
                    first.code, f"{first.reason}; messages confirmed until then: {self.confirmed:,}"
                )
            raise first from None

    async def _send(self, batch: Iterable[bytes]) -> None:
        receipt = await self._client.publish_many(batch, topic=self._topic)
        self._window.release()
        self.confirmed += receipt.accepted + receipt.duplicates
        self.lost += receipt.rejected + receipt.refused
        for reason in (f"{error.code}: {error.reason}" for error in receipt.errors):
            if reason not in self._reasons and len(self._reasons) < MOST_REASONS:
                self._reasons.add(reason)
                complain(reason)


def _next_in_thread(items: Iterator[T]) -> asyncio.Future[T | None]:
    """Not in an executor, which at exit would wait for a read of a pipe."""
    item: Future[T | None] = Future()
    item.set_running_or_notify_cancel()

    def read() -> None:
        try:
            item.set_result(next(items, None))
        except Exception as error:
            item.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return asyncio.wrap_future(item)


def paced(batches: Iterable[Batch], rate: float) -> Iterator[list[bytes]]:
    """A pause in the input earns no burst after it."""
    due = time.monotonic()
    for batch in batches:
        messages, size = list(batch), max(1, int(min(len(batch), rate * STEP)))
        for start in range(0, len(messages), size):
            now = time.monotonic()
            time.sleep(max(0, due - now))
            yield (step := messages[start : start + size])
            due = max(due, now - STEP) + len(step) / rate
