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
import msgspec

from seshat.filters.encoding import decode_message

from ...client import Client, GapError, Message, Subscription
from ...client.group import GroupSubscription
from .. import options
from ..connecting import Target, client_options, run
from ..options import member_options, sql_option, topics_option
from ..selecting import select_option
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
@click.option("--current", is_flag=True, help="First print the latest message of each key, then as --gone.")
@click.option("--gone", is_flag=True, help="Print a line GONE when a key no longer matches.")
@click.option("--entering", is_flag=True, help="Print only messages whose key did not match just before.")
@click.option(
    "--every", type=options.duration, metavar="TIME", help="For each key, only the latest in that time."
)
@select_option
@click.option(
    "--json", "as_json", is_flag=True, help="Print each as a line of JSON, with its topic and headers."
)
@click.option("--count", type=options.count, metavar="N", help="Stop after N messages.")
@client_options
def command(
    queries: tuple[str, ...],
    topic: str,
    sql: bool,
    start: str | None,
    durable: str | None,
    as_json: bool,
    count: int | None,
    target: Target,
    **more: Any,
) -> None:
    """Print the messages that match any of the queries.

    Each is followed by a line feed. After a lost connection it resumes where it was. Gaps are reported on
    standard error.
    """
    query, client = _any_of(queries, sql), target.make(Client)
    if more["group"] and more["prefetch"] is None and count:
        more["prefetch"] = min(count, PREFETCH)

    async def follow() -> None:
        task = asyncio.current_task()
        assert task
        _cancel_on_signal(task)
        watch = asyncio.create_task(_cancel_on_closed_pipe(task))
        try:
            subscription = await client.subscribe(
                query, topic=topic, sql=sql, start=start, durable=durable, on_gap=_report_gap, **more
            )
            await _copy(subscription, sys.maxsize if count is None else count, durable, as_json=as_json)
        finally:
            watch.cancel()
            await client.close()

    with suppress(asyncio.CancelledError):
        run(follow())


async def _copy(subscription: Subscription, left: int, durable: str | None, *, as_json: bool) -> None:
    """Print messages. Nothing is awaited between a write and its ACK, so no signal can separate them."""
    while left and (received := await subscription.receive()):
        messages, left = _first(received, left)
        if isinstance(subscription, GroupSubscription):
            subscription._give_back(received)  # if printing fails, that is no fault of theirs
        lines = [
            _as_json(each) if as_json else each.body or _notice(each, durable or "1") for each in messages
        ]
        unwritten = memoryview(b"\n".join([*lines, b""]))
        while unwritten:
            unwritten = unwritten[os.write(sys.stdout.fileno(), unwritten) :]
        if durable:
            subscription.ack(messages[-1])
        elif isinstance(subscription, GroupSubscription):
            for message in messages:
                subscription.ack(message)


def _first(received: list[Message], count: int) -> tuple[list[Message], int]:
    """Return the first so many, and how many are still to come. LIVE and RESET do not count."""
    counted = [at for at, message in enumerate(received) if message.event in ("message", "gone")]
    return (
        (received, count - len(counted)) if len(counted) < count else (received[: counted[count - 1] + 1], 0)
    )


def _as_json(message: Message) -> bytes:
    facts: dict[str, object] = {"position": message.position, "topic": message.topic}
    if message.key is not None:
        facts["key"] = message.key
    if message.attempt > 1:
        facts["attempt"] = message.attempt
    if message.body:
        facts |= {"headers": message.headers, "message": decode_message(message.body)}
    else:
        facts |= {"event": message.event} | ({"reason": message.reason} if message.reason else {})
    return msgspec.json.encode(facts)


def _notice(notice: Message, name: str) -> bytes:
    """Write a notice as the line protocol does."""
    if notice.event == "gone":
        return (
            f"GONE {notice.position} {notice.topic} {name} {notice.reason} ".encode()
            + msgspec.json.encode(notice.key)
        )
    return (f"LIVE {notice.position} {name}" if notice.event == "live" else f"RESET {name}").encode()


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
