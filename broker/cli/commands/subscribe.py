"""The command `seshat-broker subscribe`."""

import asyncio
import os
import select
import signal
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import click

from ...client import Client, GapError, Message, Subscription
from ...client.group import GroupSubscription
from ...client.query_list import any_of
from .. import options
from ..connecting import Target, client_options, run
from ..given_queries import given_queries, query_files_option
from ..options import member_options, sql_option, topics_option
from ..printing import as_json_line, as_plain_line
from ..selecting import select_option
from ..terminal import report

STOP_TIMEOUT = 3  # seconds after a signal, for a write to end and the last acknowledgement to be stored
PREFETCH = 100
PIPE_CHECK_INTERVAL = 0.25  # seconds between two checks of standard output


@click.command()
@click.argument("queries", nargs=-1, metavar="[QUERY]...")
@query_files_option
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
@click.option("--json", "as_json", is_flag=True, help="Print each as JSON, with the queries that it matches.")
@click.option("--count", type=options.count, metavar="N", help="Stop after N messages.")
@client_options
def command(
    queries: tuple[str, ...],
    query_files: tuple[str, ...],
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
    given = {text: where for where, text in given_queries(queries, query_files)}
    if not given:
        raise click.UsageError("give a query, as in: subscribe 'Price > 100', or a file of them with -f")
    query = _request(
        given, sql, listed=bool(as_json or (query_files and not durable)) and _can_be_listed(more)
    )
    texts = {where: text for text, where in given.items()}
    write = partial(as_json_line, texts) if as_json else partial(as_plain_line, durable or "1")
    client = target.make(Client)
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
            await _copy(subscription, sys.maxsize if count is None else count, write, durable=bool(durable))
        finally:
            watch.cancel()
            await client.close()

    with suppress(asyncio.CancelledError):
        run(follow())


async def _copy(
    subscription: Subscription, left: int, write: Callable[[Message], bytes], *, durable: bool
) -> None:
    """Print messages. Nothing is awaited between a write and its ACK, so no signal can separate them."""
    while left and (received := await subscription.receive()):
        messages, left = _first(received, left)
        if isinstance(subscription, GroupSubscription):
            subscription._give_back(received)  # a failure to print must not count as a failed attempt
        unwritten = memoryview(b"\n".join([*map(write, messages), b""]))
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


def _can_be_listed(options: Mapping[str, object]) -> bool:
    return not any(options[name] for name in ("group", "current", "gone", "entering", "every"))


def _request(given: Mapping[str, str], sql: bool, *, listed: bool) -> str | dict[str, str]:
    """Return the queries as a list, each named by where it was given, or else joined into one.

    One joined query cannot tell which of them matched, and is limited in length. But every option takes it,
    and so does a broker of the first release.
    """
    if listed and len(given) > 1:
        return {where: text for text, where in given.items()}
    for text, where in given.items():
        if where != "query" or len(given) > 1:
            _check(text, sql, text if where.startswith("query") else where)
    return any_of(list(given))


def _check(query: str, sql: bool, where: str) -> None:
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
    raise click.ClickException(f"syntax: {where}: {errors[0]}")
