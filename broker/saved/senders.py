"""The sender of each configured destination, and how a reload replaces them."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from ..access.users import Users
from ..common.logger import Throttle
from ..common.scheduler import in_background
from ..config import Config, DestinationSettings
from ..destinations import make_destination
from ..destinations.base import ListDestination
from ..publishing import Intake
from ..storage import Database
from .list_sender import ListSender
from .runner import QueryRunner
from .sender import GrantCheck, Sender

RETIRE_TIMEOUT = 5.0  # a send that takes longer is given up, and the successor makes it again


class Senders:
    """Runs a sender for each destination, as its `Host`. The constructor and `prepare` raise ConfigError."""

    def __init__(self, config: Config, intake: Intake, users: Users, throttle: Throttle) -> None:
        self.intake = intake
        self.users = users
        self.by_name: dict[str, Sender] = {}
        self.settings: Mapping[str, DestinationSettings] = {}
        self._throttle = throttle
        self._run_arguments: tuple[Database, QueryRunner, GrantCheck] | None = None
        self._tasks: dict[Sender, asyncio.Task[None]] = {}
        self._retiring: dict[str, asyncio.Task[None]] = {}  # each ends a former sender of that name
        self.prepare(config)()

    def start(self, database: Database, runner: QueryRunner, allowed: GrantCheck) -> None:
        self._run_arguments = database, runner, allowed
        self._start_new()

    async def stop(self) -> None:
        tasks = [*self._tasks.values(), *self._retiring.values()]
        for sender in self._tasks:
            sender.end()
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    def prepare(self, config: Config) -> Callable[[], None]:
        """Checks the destinations of a configuration, and returns what applies them."""
        senders = {name: self._sender_for(name, config) for name in config.destinations}
        return partial(self._replace, senders, config.destinations)

    def _sender_for(self, name: str, config: Config) -> Sender:
        """Returns the present sender if nothing has changed for it, or else a new one."""
        settings = config.destinations[name]
        if settings == self.settings.get(name) and self.by_name[name].login.is_current():
            return self.by_name[name]
        destination, endpoint = make_destination(name, settings, config.day_first, self)
        if isinstance(destination, ListDestination):
            return ListSender(name, destination, endpoint, self._throttle)
        return Sender(name, destination, endpoint, self._throttle)

    def _replace(self, senders: dict[str, Sender], settings: Mapping[str, DestinationSettings]) -> None:
        former, self.by_name, self.settings = self.by_name, senders, settings
        for name, sender in former.items():
            if senders.get(name) is not sender and sender in self._tasks:
                self._retiring[name] = in_background(self._retire(sender))
        self._start_new()

    def _start_new(self) -> None:
        """Starts each sender that is not running, unless a former one still works on its queue."""
        for name, sender in self.by_name.items():
            if self._run_arguments and sender not in self._tasks and name not in self._retiring:
                self._tasks[sender] = in_background(sender.run(*self._run_arguments))

    async def _retire(self, sender: Sender) -> None:
        """Ends a sender between two sends, and stores what it sent, so that its successor repeats none."""
        assert self._run_arguments
        with suppress(TimeoutError):
            await asyncio.wait_for(sender.hold(), RETIRE_TIMEOUT)
        sender.end()
        self._tasks[sender].cancel()
        await asyncio.wait([self._tasks[sender]])
        while not await self._run_arguments[1].writer.flush():
            pass
        del self._tasks[sender], self._retiring[sender.name]
        self._start_new()
