"""Roots on real logs, in the test's own event loop, with nothing below them but a list."""

import asyncio
import contextlib
import functools
import inspect

from seshat.broker.common.logger import Throttle
from seshat.broker.common.scheduler import RunningLoop
from seshat.broker.config import make_config
from seshat.broker.log import log_for
from seshat.broker.root import Root, UniqueTopics
from seshat.broker.state import CurrentState
from seshat.broker.storage import DataDir
from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.overlay.envelope import Envelope
from seshat.overlay.stream import Fetch

from .brokers import TIMEOUT


def in_loop(test):
    """Runs an `async def` test. If it takes `roots`, they are closed after it, and must leave no task."""

    async def main(**fixtures):
        try:
            await test(**fixtures)
        finally:
            if "roots" in fixtures:
                await fixtures["roots"].close()
        if "roots" in fixtures:
            await until(lambda: len(asyncio.all_tasks()) == 1)

    assert inspect.iscoroutinefunction(test)
    return functools.wraps(test)(lambda **fixtures: asyncio.run(main(**fixtures)))


async def until(condition):
    async with asyncio.timeout(TIMEOUT):
        while not condition():
            await asyncio.sleep(0.005)


def numbered(page):
    return [pair for each in page.envelopes for pair in zip(each.positions, each.batch, strict=True)]


class OpenRoot:
    """A root, and its `Downstream`."""

    def __init__(self, config):
        self.data_dir = config.data_dir and DataDir(config.data_dir)
        self.log = log_for(config, self.data_dir, Throttle())
        self.warnings = []
        unique = UniqueTopics(config.topics, Index(), config.limits.unique_keys, self._warn)
        self.root = Root(
            self, self.log, RunningLoop(), unique.recent, CurrentState(config, Index(), self._warn)
        )
        self.delivered, self.gaps, self.needed = [], [], []

    def _warn(self, text, **details):
        self.warnings.append(text)

    def root_changed(self, status, position):
        self.received = position

    def receive(self, page):
        if page.first > self.received + 1:
            self.gaps.append((self.received + 1, page.first - 1))
        self.received = page.last
        self.delivered += numbered(page)

    def needs(self):
        return self.needed

    def poll(self):
        pass

    @property
    def bodies(self):
        return [body for _, body in self.delivered]

    def publish(self, messages, topic="default", ticket=None):
        receipt = asyncio.get_running_loop().create_future()
        self.root.submit(Envelope(topic, Batch.of(messages), ticket=ticket), receipt.set_result)
        return receipt

    def ask(self, request):
        answer = asyncio.get_running_loop().create_future()
        self.root.request(request, answer.set_result)
        return answer

    async def replay(self, first):
        """Replays the log as a cursor would, and returns the numbered messages and the gaps."""
        messages, gaps = [], []
        while first <= self.log.head:
            page = await self.ask(Fetch(first))
            if page.first > first:
                gaps.append((first, page.first - 1))
            assert page.last >= first
            messages += numbered(page)
            first = page.last + 1
        return messages, gaps

    async def close(self):
        await self.log.close()
        if self.data_dir:
            await self.data_dir.close()


class Roots:
    def __init__(self, **settings):
        self.settings = settings
        self._open = contextlib.AsyncExitStack()

    async def start(self, **settings):
        root = OpenRoot(make_config(self.settings | settings))
        self._open.push_async_callback(root.close)
        if root.data_dir:
            root.data_dir.open()
        await root.root.open()
        return root

    async def start_together(self, count):
        async with asyncio.TaskGroup() as group:  # should one fail, no other goes on behind the test's back
            starts = [group.create_task(self.start()) for _ in range(count)]
        return [start.result() for start in starts]

    async def close(self):
        await self._open.aclose()

    async def restart(self, **settings):
        await self.close()
        return await self.start(**settings)
