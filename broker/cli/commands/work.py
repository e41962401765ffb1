"""The command `seshat-broker work`."""

import asyncio
import os
import shutil
import sys
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

import click

from ...client import Client, Message
from ...client.group import GroupSubscription
from ...common.errors import describe
from .. import options
from ..connecting import Target, client_options, stop_signal
from ..options import member_options, sql_option, topics_option
from ..selecting import select_option
from ..terminal import report

MAX_JOBS = 1000
MAX_NAME = 4096


@click.command()
@click.argument("query")
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--group", required=True, metavar="NAME", help="Share the matches with this group's members.")
@topics_option
@sql_option
@select_option
@click.option("--from", "start", metavar="WHERE", help="Where a new group starts, as for subscribe.")
@click.option("--jobs", type=click.IntRange(1, MAX_JOBS), default=1, metavar="N", help="Run N at a time.")
@click.option("--count", type=options.count, metavar="N", help="Stop after N messages.")
@member_options
@client_options
def command(
    query: str, command: tuple[str, ...], jobs: int, count: int | None, target: Target, **rest: Any
) -> None:
    """Run a command for each match.

    It gets the message on its standard input, and no shell is involved. Exit status 0 acknowledges the
    message, and any other gives it another attempt. On SIGTERM, the commands that are running are
    waited for.
    """

    async def work() -> None:
        async with target.make(Client) as client:
            # It takes no more than it can start, so nothing waits here while another member is idle.
            prefetch = min(jobs, count or jobs)
            subscription = await client.subscribe(
                query, prefetch=prefetch, on_gap=lambda gap: report(f"gap: {gap}"), **rest
            )
            assert isinstance(subscription, GroupSubscription)
            await CommandWorker(subscription, command, jobs).run(sys.maxsize if count is None else count)

    asyncio.run(work())


class CommandWorker:
    """Runs the command for the messages of a subscription, several at a time."""

    def __init__(self, subscription: GroupSubscription, command: Sequence[str], jobs: int) -> None:
        self._subscription = subscription
        self._command = command
        self._free = asyncio.Semaphore(jobs)
        self._running: set[asyncio.Task[None]] = set()

    async def run(self, count: int) -> None:
        """Work until so many commands have run, or a signal comes. Started commands are always waited for."""
        if not shutil.which(self._command[0]):
            raise self._cannot_start("it is not found, or is not executable")
        starting, stop = (
            asyncio.create_task(self._start_all(count)),
            asyncio.create_task(stop_signal().wait()),
        )
        await asyncio.wait([starting, stop], return_when=asyncio.FIRST_COMPLETED)
        stopped = starting.cancel()
        stop.cancel()
        await asyncio.gather(*self._running)
        if not stopped:
            starting.result()

    async def _start_all(self, count: int) -> None:
        for _ in range(count):
            await self._free.acquire()
            message = await anext(self._subscription)
            # Starting takes a moment, and a signal in it must not leave a command without its input.
            started: asyncio.Future[OSError | None] = asyncio.get_running_loop().create_future()
            self._running.add(job := asyncio.create_task(self._run_one(message, started)))
            job.add_done_callback(self._running.discard)
            if error := await asyncio.shield(started):
                raise self._cannot_start(error.strerror or describe(error))

    async def _run_one(self, message: Message, started: "asyncio.Future[OSError | None]") -> None:
        about = {
            "SESHAT_POSITION": str(message.position),
            "SESHAT_TOPIC": message.topic,
            "SESHAT_ATTEMPT": str(message.attempt),
            # The broker has percent-encoded it, but any publisher can set that header.
            "SESHAT_QUERY": quote(message.headers.get("Seshat-Query", "")[:MAX_NAME], safe="%"),
        }
        try:
            process = await asyncio.create_subprocess_exec(
                *self._command, stdin=asyncio.subprocess.PIPE, env=os.environ | about
            )
        except OSError as error:
            self._subscription._give_back([message])
            started.set_result(error)
            return
        started.set_result(None)
        await process.communicate(message.body + b"\n")
        if status := process.returncode:
            how = f"exit status {status}" if status > 0 else f"signal {-status}"
            report(f"position {message.position}, attempt {message.attempt}: the command ended with {how}")
            self._subscription.nack(message)
        else:
            self._subscription.ack(message)
        self._free.release()

    def _cannot_start(self, reason: str) -> click.ClickException:
        return click.ClickException(f"{self._command[0]} cannot be started: {reason}")
