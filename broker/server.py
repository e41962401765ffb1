"""A broker's life: start listening, keep time, and stop without losing what is queued."""

import asyncio
import functools
import socket
from contextlib import AsyncExitStack, suppress
from typing import Self

from seshat.filters.framing import reuse_blocks_up_to
from seshat.filters.scan import SCANNER

from .common.logger import logger
from .common.version import VERSION
from .config import Config, make_config
from .node import Node
from .protocols.common.turn_taking import LONG_READ
from .protocols.feed import open_feeds
from .protocols.line import connection as line
from .protocols.stomp import connection as stomp

TICK = 1.0
POLL = 0.01
SETTLE_TIME = 1.0  # at shutdown: for what was published to reach the log,
FLUSH_TIME = 3.0  # and for readers to take what is queued


class Broker:
    """A broker inside an application: `async with Broker(listen="127.0.0.1:0") as broker`.

    The keywords are the keys of the configuration file. A bad one raises ConfigError.
    """

    def __init__(self, config: Config | None = None, /, **settings: object) -> None:
        self._config = config or make_config(settings)
        self._address = self._config.listen
        self._http = self._config.http
        self._stomp = self._config.stomp
        self._running: Node | None = None

    @property
    def address(self) -> str:
        """HOST:PORT of the line protocol. Once started, it has the port that was really taken."""
        return str(self._address)

    @property
    def http_address(self) -> str | None:
        """HOST:PORT of the console and the HTTP API, likewise, if `http` is set."""
        return str(self._http) if self._http else None

    @property
    def stomp_address(self) -> str | None:
        """HOST:PORT of STOMP, likewise, if `stomp` is set."""
        return str(self._stomp) if self._stomp else None

    async def connected(self) -> None:
        """Returns once the root is in reach, which for a root is at once."""
        while not self._node.router.reach.connected:
            await asyncio.sleep(POLL)

    def reload(self, config: Config | None = None, /, **settings: object) -> None:
        """Puts other `users` and `tls` in force, and drops only those who are no longer allowed."""
        self._node.reload(config or make_config(settings))
        logger.info("reloaded the users and the certificates")

    async def __aenter__(self) -> Self:
        reuse_blocks_up_to(4 * LONG_READ)
        async with AsyncExitStack() as stack:  # it undoes these steps in reverse
            node = Node(self._config)
            stack.push_async_callback(node.close)
            await node.open()
            tasks = [asyncio.create_task(_keep_time(node))]
            stack.push_async_callback(_drain, node, tasks)
            stack.callback(node.gate.close)
            self._address = await line.listen(node, self._config.listen)
            node.name = node.name or f"{socket.gethostname()}:{self._address.port}"
            if self._http:
                from .protocols.http.listener import listen  # aiohttp is slow to import

                self._http = await listen(node, self._http)
            if self._stomp:
                self._stomp = await stomp.listen(node, self._stomp)
            await open_feeds(node)
            await node.sources.start()
            if node.dialler:
                tasks.append(asyncio.create_task(node.dialler.run()))
            self._running, self._stack = node, stack.pop_all()
        logger.info("listening", name=node.name, address=self.address, version=VERSION)
        if self._http:
            logger.info("serving the console", url=f"{'https' if node.gate.tls else 'http'}://{self._http}/")
        _warn_if_not_compiled()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()
        logger.info("stopped", name=self._node.name)
        self._running = None

    @property
    def _node(self) -> Node:
        if not self._running:
            raise RuntimeError("the broker is not running: use it inside `async with`")
        return self._running


@functools.cache  # once, however many brokers a process has
def _warn_if_not_compiled() -> None:
    if SCANNER != "compiled":
        logger.warning("the compiled scanner is not in use, so messages take the slower path, through lxml")


async def _keep_time(node: Node) -> None:
    while True:
        node.tick(asyncio.get_running_loop().time())
        await asyncio.sleep(TICK)


async def _drain(node: Node, tasks: list[asyncio.Task[None]]) -> None:
    for client in node.clients:
        client.stop_reading()
    await node.sources.stop()
    with suppress(TimeoutError):
        async with asyncio.timeout(SETTLE_TIME):
            await node.intake.empty()
    for task in tasks:
        task.cancel()
    await asyncio.wait(tasks)
    if node.intake.messages:
        logger.warning("stopping with messages that may not have been stored", count=node.intake.messages)
    node.router.flush()
    if node.root and not node.root.log.info.on_disk:
        node.router.pause(node)  # its log ends with it, so its children are first given all of that
    else:
        _leave_children(node)
    for client in list(node.clients):
        client.goodbye("shutdown", "the broker is stopping")
    with suppress(TimeoutError):
        async with asyncio.timeout(FLUSH_TIME):
            while node.clients or _children_lag(node):
                node.router.poll()
                await asyncio.sleep(POLL)
    _leave_children(node)
    for client in list(node.clients):
        client.transport.abort()


def _children_lag(node: Node) -> bool:
    unsent = any(position <= node.router.position for position in node.router.needs())
    return unsent or any(child.end.awaits_credit for child in node.children)


def _leave_children(node: Node) -> None:
    for child in list(node.children):
        child.end.leave("the parent is stopping")
