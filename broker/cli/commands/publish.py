"""The command `seshat-broker publish`."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence

import click

from seshat.filters.batch import Batch
from seshat.filters.framing import MESSAGE_SIZE

from ...client import Client, wire
from ...common.errors import BrokerError
from ...common.scheduler import in_own_thread
from ...input import InputOptions
from .. import options
from ..connecting import Target, client_options, run
from ..inputs import Inputs
from ..options import files_argument, input_options
from ..terminal import report

WINDOW = 8  # batches on their way, so that reading goes on during a round trip
STEP = 0.01  # with --rate, the seconds' worth that is sent at once
MAX_REASONS = 20


def _header(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not (name and equals):
        raise ValueError(f"expected NAME=VALUE, got {text!r}")
    return name, value


@click.command()
@files_argument
@click.option("--topic", default="default", metavar="NAME", help="Where to publish. Default: default.")
@click.option("--rate", type=options.rate, metavar="N", help="Messages a second.")
@click.option(
    "--message-header",
    "headers",
    type=_header,
    multiple=True,
    metavar="NAME=VALUE",
    help="A header for every message; repeatable.",
)
@input_options
@client_options
def command(
    files: tuple[str, ...],
    topic: str,
    rate: float | None,
    headers: tuple[tuple[str, str], ...],
    input_options: InputOptions,
    target: Target,
) -> None:
    """Publish the messages of files, or of standard input.

    Exits with 0 once the root has them all, and with 2 if any was not accepted.
    """
    wire.topic(topic)  # bad names are reported now, not when a pipe's first message comes
    wire.headers(dict(headers))
    if name := next(filter(input_options.converts_json_unasked, files), None):
        report(f"note: {name} is converted to XML because of its name; --format json publishes it as JSON")
    if not run(_publish(files, input_options, rate, BatchSender(target.make(Client), topic, dict(headers)))):
        raise click.exceptions.Exit(2)


async def _publish(
    files: Sequence[str], reading: InputOptions, rate: float | None, upload: "BatchSender"
) -> bool:
    async with upload.client as client:
        inputs = Inputs(files, reading, message_size=client.message_size or MESSAGE_SIZE)
        await upload.send(iter(inputs) if rate is None else paced(inputs, rate))
    if lost := inputs.rejected + upload.lost:
        report(f"not accepted: {lost:,} of {lost + upload.confirmed:,} messages")
    return not (lost or inputs.failed)


class BatchSender:
    """Publishes batches, several at a time, and counts what became of their messages."""

    def __init__(self, client: Client, topic: str, headers: dict[str, str]) -> None:
        self.confirmed = self.lost = 0
        self.client = client
        self._headers = headers
        self._topic = topic
        self._window = asyncio.Semaphore(WINDOW)
        self._reasons: set[str] = set()

    async def send(self, batches: Iterator[Iterable[bytes]]) -> None:
        """Send all batches. The first failure ends it, even while the input is silent."""
        try:
            async with asyncio.TaskGroup() as sending:
                while batch := await in_own_thread(lambda: next(batches, None)):
                    await self._window.acquire()
                    sending.create_task(self._send(batch))
        except ExceptionGroup as failures:
            if isinstance(first := failures.exceptions[0], BrokerError):
                first = BrokerError(
                    first.code, f"{first.reason}; messages confirmed until then: {self.confirmed:,}"
                )
            raise first from None

    async def _send(self, batch: Iterable[bytes]) -> None:
        receipt = await self.client.publish_many(batch, topic=self._topic, headers=self._headers)
        self._window.release()
        self.confirmed += receipt.accepted + receipt.duplicates
        self.lost += receipt.rejected + receipt.refused
        for reason in (f"{error.code}: {error.reason}" for error in receipt.errors):
            if reason not in self._reasons and len(self._reasons) < MAX_REASONS:
                self._reasons.add(reason)
                report(reason)


def paced(batches: Iterable[Batch], rate: float) -> Iterator[list[bytes]]:
    """Yield the messages at a steady rate, with no burst after a pause in the input."""
    due = time.monotonic()
    for batch in batches:
        messages, size = list(batch), max(1, int(min(len(batch), rate * STEP)))
        for start in range(0, len(messages), size):
            now = time.monotonic()
            time.sleep(max(0, due - now))
            yield (step := messages[start : start + size])
            due = max(due, now - STEP) + len(step) / rate
