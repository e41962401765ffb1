"""The command `seshat-broker demo`."""

import asyncio
import itertools
import logging
import time
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import click

from ...client import Client, Subscription
from ...common.errors import ConfigError
from ...common.logger import start_logging
from ...config import Address
from ...server import Broker
from ..connecting import run, stop_signal
from ..quotes import quotes
from ..vehicles import AREA, FLEET, fleet, reports

RATE = 200
SEND_INTERVAL = 0.05
REPORT_INTERVAL = 1.0
MAP = urlencode({"query": f"point INTERSECTS '{AREA}'"}, safe=",")
ANY_PORT = "127.0.0.1:0"
DEFAULT_CONSOLE = "127.0.0.1:7375"
MIDDLE_QUERY, LEAF_QUERY = "Sector IN (SEC0, SEC1)", "Industry = IND01"

GUIDE = """\
Three brokers are running, and {rate} made-up quotes a second go into the root, half as XML and half as JSON:

    root {root}  ->  middle {middle}  ->  leaf {leaf}

The console shows the tree, and lets you try queries:

    http://{console}/

Or, in another terminal, connect to the leaf and type a query:

    nc {leaf.host} {leaf.port}
    Symbol = TDDD & CurrentPrice > 100
    SUBSCRIBE --select Symbol,price=CurrentPrice Symbol = ACMR

The root keeps the latest quote of each symbol, and the place of each of {fleet} made-up vehicles.
Type this to get the more expensive stocks as they are now, and then their changes:

    SUBSCRIBE --current CurrentPrice > 250

The console shows such matches in a table, and the vehicles inside an area on a map:

    http://{console}/#{map}

A link carries only what is asked for beyond it: your query, and those of two made-up subscribers.
Type * there and watch the links fill up, FIELDS to see what there is to ask for, or HELP.
Ctrl-C stops the demo."""


@click.command()
@click.option(
    "--listen", default="127.0.0.1:7374", metavar="HOST:PORT", help="The leaf. Default: 127.0.0.1:7374."
)
@click.option(
    "--http", metavar="HOST:PORT", help=f"The console. Default: {DEFAULT_CONSOLE}, or any free port."
)
def command(listen: str, http: str | None) -> None:
    """Run three brokers on made-up quotes, with the console."""
    start_logging(logging.WARNING)
    with TemporaryDirectory(prefix="seshat-demo-") as folder:
        run(_demo(listen, http, Path(folder)))


async def _demo(listen: str, http: str | None, folder: Path) -> None:
    stop = stop_signal()
    async with AsyncExitStack() as stack:
        start = stack.enter_async_context
        try:
            root = await start(_root(http or DEFAULT_CONSOLE, folder))
        except ConfigError:
            if http:
                raise
            root = await start(_root(ANY_PORT, folder))
        middle = await start(Broker(name="middle", listen=ANY_PORT, parent=root.address))
        leaf = await start(Broker(name="leaf", listen=listen, parent=middle.address))
        await leaf.connected()
        for broker, query in ((middle, MIDDLE_QUERY), (leaf, LEAF_QUERY)):
            client = await start(Client(broker.address))
            stack.callback(asyncio.create_task(_read(await client.subscribe(query))).cancel)
        addresses = {"root": root.address, "middle": middle.address, "leaf": Address.parse(leaf.address)}
        click.echo(GUIDE.format(rate=RATE, fleet=FLEET, console=root.http_address, map=MAP, **addresses))
        stack.callback(asyncio.create_task(_drive(await start(Client(root.address)))).cancel)
        await _feed(Address.parse(root.address), stop)


def _root(http: str, folder: Path) -> Broker:
    """Make the root. It has the console, as only the root knows the whole tree."""
    return Broker(
        name="root",
        listen=ANY_PORT,
        http=http,
        data_dir=str(folder / "state"),
        retain="32MiB",
        retain_for="10m",
        topics={"default": {"key": ["Symbol"]}, "vehicles": {"key": ["@uid"], "keep_for": "5s"}},
        destinations={"archive": {"url": (folder / "matches.txt").as_uri()}},
    )


async def _read(subscription: Subscription) -> None:
    async for _ in subscription:
        pass


async def _drive(client: Client) -> None:
    vehicles = fleet()
    while True:
        await client.publish_many(reports(vehicles, time.monotonic()), topic="vehicles")
        await asyncio.sleep(REPORT_INTERVAL)


async def _feed(root: Address, stop: asyncio.Event) -> None:
    _, writer = await asyncio.open_connection(root.host, root.port)
    stream = quotes(formats=["xml", "json"])
    with closing(writer):
        while not stop.is_set():
            writer.writelines(itertools.islice(stream, round(RATE * SEND_INTERVAL)))
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), SEND_INTERVAL)
