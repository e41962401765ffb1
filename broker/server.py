"""The public `Broker`, which runs a broker inside an application."""

import asyncio
import functools
from contextlib import AsyncExitStack
from typing import Self

from seshat.filters.scan import NOT_COMPILED, SCANNER

from .common.allocator import reuse_blocks_up_to
from .common.errors import ConfigError
from .common.logger import logger
from .common.version import VERSION
from .config import Config, make_config
from .config.changes import ALL_KEYS, keys_given, reloaded, restart_keys
from .network.input import LONG_READ
from .node import POLL_INTERVAL, Node


class Broker:
    """A broker inside an application: `async with Broker(listen="127.0.0.1:0") as broker`.

    The keywords are the keys of the configuration file. A bad one raises ConfigError.
    """

    def __init__(self, config: Config | None = None, /, **settings: object) -> None:
        self._config = config = config or make_config(settings)
        self._addresses = {"listen": config.listen, "http": config.http, "stomp": config.stomp}
        self._running: Node | None = None

    @property
    def address(self) -> str:
        """HOST:PORT of the line protocol. Once started, it has the port that was really taken."""
        return str(self._addresses["listen"])

    @property
    def http_address(self) -> str | None:
        """HOST:PORT of the console and the HTTP API, or None if `http` is not set."""
        return str(self._addresses["http"]) if self._config.http else None

    @property
    def stomp_address(self) -> str | None:
        """HOST:PORT of STOMP, or None if `stomp` is not set."""
        return str(self._addresses["stomp"]) if self._config.stomp else None

    async def connected(self) -> None:
        """Returns once the broker is connected to the root, which for a root is at once."""
        while not self._node.router.root_status.connected:
            await asyncio.sleep(POLL_INTERVAL)

    def reload(self, config: Config | None = None, /, **settings: object) -> list[str]:
        """Applies other settings, and returns the changed keys that only a restart applies.

        `users` and `tls` are always replaced. Any other key stays as it is unless its keyword is given.
        After a ConfigError, nothing has changed.
        """
        node = self._node
        wanted, keys = (config, ALL_KEYS) if config else (make_config(settings), keys_given(settings))
        node.reload(reloaded(node.config, wanted, keys))
        if pending := list(restart_keys(node.config, wanted, keys)):
            logger.warning("reloaded the settings, but some changes need a restart", keys=pending)
        else:
            logger.info("reloaded the settings")
        return pending

    async def __aenter__(self) -> Self:
        reuse_blocks_up_to(4 * LONG_READ)
        async with AsyncExitStack() as stack:
            node = Node(self._config)
            stack.push_async_callback(node.close)
            await node.open()
            stack.push_async_callback(node.stop)
            await node.start()
            self._running, self._stack = node, stack.pop_all()
        self._addresses.update(node.addresses)
        logger.info("listening", name=node.sessions.broker_name, address=self.address, version=VERSION)
        if self.http_address:
            logger.info(
                "serving the console", url=f"http{'s' if node.gate.tls else ''}://{self.http_address}/"
            )
        _warn_if_not_compiled()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._stack.aclose()
        logger.info("stopped", name=self._node.sessions.broker_name)
        self._running = None

    @property
    def _node(self) -> Node:
        if not self._running:
            raise RuntimeError("the broker is not running: use it inside `async with`")
        return self._running


async def check(config: Config) -> None:
    """Checks the settings as a start would, but opens no port and writes no file. Raises ConfigError."""
    await Node(config).close()
    if config.data_dir and config.data_dir.exists() and not config.data_dir.is_dir():
        raise ConfigError(f"data_dir: {config.data_dir} is not a directory")
    if config.quarantine and (config.quarantine.is_dir() or not config.quarantine.parent.is_dir()):
        raise ConfigError(f"quarantine: no file can be made at {config.quarantine}")


@functools.cache  # once, however many brokers a process has
def _warn_if_not_compiled() -> None:
    if SCANNER != "compiled":
        logger.warning(NOT_COMPILED)
