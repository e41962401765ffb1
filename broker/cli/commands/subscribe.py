"""The command `seshat-broker subscribe`."""

import asyncio
import os
import select
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from ...client import Client, GapError, Subscription
from ...client.group import GroupSubscription
from .. import options
from ..connecting import Target, client_options, run
from ..options import member_options, sql_option, topics_option
from ..terminal import report

STOP_TIMEOUT = 3  # seconds after a signal, for a write to end and the last acknowledgement to be stored
PREFETCH = 100
PIPE_CHECK_INTERVAL = 0.25  # seconds between two checks of standard output


@click.command()
@click.argument("queries", nargs=-1, required=True, metavar="QUERY...")
@topics_option
@sql_option
@click.option("--from", "start", metavar="WHERE", help="Replay from a position, earliest, a time or an age.")
@click.option("--durable", metavar="NAME", help="Go on after what was last printed under this name.")
@click.option(
    "--group", metavar="NAME", help="Share the matches with this group, and acknowledge those printed."
)
@click.option("--prefetch", type=options.count, metavar="N", help="In a group, hold N at most. Default: 100.")
@member_options
@click.option("--count", type=options.count, metavar="N", help="Stop after N messages.")
@client_options
def command(
    queries: tuple[str, ...],
    topic: str,
    sql: bool,
    start: str | None,
    durable: str | None,
    count: int | None,
    target: Target,
    **member: Any,
) -> None:
    """Print the messages that match any of the queries.

    Each is followed by a line feed. After a lost connection it resumes where it was. Gaps are reported on
    standard error.
    """
    query, client = _any_of(queries, sql), target.make(Client)
    if member["group"] and member["prefetch"] is None and count:
        member["prefetch"] = min(count, PREFETCH)

    async def follow() -> None:
        task = asyncio.current_task()
        assert task
        _cancel_on_signal(task)
        watch = asyncio.create_task(_cancel_on_closed_pipe(task))
        try:
            subscription = await client.subscribe(
                query, topic=topic, sql=sql, start=start, durable=durable, on_gap=_report_gap, **member
            )
            await _copy(subscription, sys.maxsize if count is None else count, acknowledge=bool(durable))
        finally:
            watch.cancel()
            await client.close()

    with suppress(asyncio.CancelledError):
        run(follow())


async def _copy(subscription: Subscription, left: int, *, acknowledge: bool) -> None:
    """Print messages. Nothing is awaited between a write and its ACK, so no signal can separate them."""
    while left and (received := await subscription.receive()):
        messages = received[:left]
        if isinstance(subscription, GroupSubscription):
            subscription._give_back(received)  # if printing fails, that is no fault of theirs
        left -= len(messages)
        unwritten = memoryview(b"\n".join([*(message.body for message in messages), b""]))
        while unwritten:
            unwritten = unwritten[os.write(sys.stdout.fileno(), unwritten) :]
        if acknowledge:
            subscription.ack(messages[-1])
        elif isinstance(subscription, GroupSubscription):
            for message in messages:
                subscription.ack(message)


def _report_gap(gap: GapError) -> None:
    report(f"gap: {gap}")


async def _cancel_on_closed_pipe(task: asyncio.Task[None]) -> None:
    """Poll for a closed pipe, which no write reveals on a quiet stream. The pipe must stay blocking."""
    output = select.poll()
    output.register(sys.stdout, select.POLLERR | select.POLLHUP)
    while True:
        await asyncio.sleep(PIPE_CHECK_INTERVAL)
        if any(events & (select.POLLERR | select.POLLHUP) for _, events in output.poll(0)):
            task.cancel()
            return


def _cancel_on_signal(task: asyncio.Task[None]) -> None:
    """Cancel the task on a signal. The loop's own handlers would never run while a write is stuck."""

    def stop(*_: object) -> None:
        if not task.done():
            task.get_loop().call_soon_threadsafe(task.cancel)
            signal.alarm(STOP_TIMEOUT)

    signal.signal(signal.SIGINT, stop)
    signal.signal(signal.SIGTERM, stop)
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(0))


def _any_of(queries: Sequence[str], sql: bool) -> str:
    """Join queries into one, as the replays of several subscriptions would interleave and overlap."""
    if len(queries) == 1:
        return queries[0]
    for query in queries:
        _check(query, sql)
    return " OR ".join(f"({query})" for query in queries)


def _check(query: str, sql: bool) -> None:
    """Report a mistake by its column in its own query. Only the broker knows how it reads dates."""
    from seshat.filters.errors import QueryError
    from seshat.filters.syntax import parse

    errors = []
    for day_first in (False, True):
        try:
            parse(query, sql=sql, day_first=day_first, max_length=sys.maxsize - 1)
        except QueryError as error:
            errors.append(error)
        else:
            return
    raise click.ClickException(f"syntax: {query}: {errors[0]}")
