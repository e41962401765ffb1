"""Starts and stops a broker's sources, and replaces those that a reload has changed."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from functools import partial

from seshat.overlay.report import SourceReport

from ..common.errors import ConfigError
from ..common.scheduler import in_background
from ..config import Config, SourceSettings
from ..publishing import Intake
from ..storage import DataDir
from . import make_source
from .base import Source


class Sources:
    """Runs all configured sources of one broker."""

    def __init__(self, config: Config, intake: Intake) -> None:
        self._allow_anonymous = config.allow_anonymous
        self._intake = intake
        self._sources: list[Source] = []
        self._sources = self._sources_for(config.sources)
        self._running: list[Source] = []  # after a reload, these take a moment to become `_sources`
        self._changing: asyncio.Task[None] | None = None

    async def start(self, broker_name: str, data_dir: DataDir | None) -> None:
        self._open_arguments = broker_name, data_dir
        for source in self._sources:
            await source.open(broker_name, data_dir)
        for source in self._sources:
            source.start()
        self._running = list(self._sources)

    async def stop(self) -> None:
        if self._changing:
            self._changing.cancel()
            await asyncio.wait([self._changing])
        await asyncio.gather(*(source.stop() for source in self._running))

    def prepare(self, configured: Sequence[SourceSettings]) -> Callable[[], None]:
        """Checks the sources of a new configuration, and returns what applies them. Raises ConfigError."""
        return partial(self._replace, self._sources_for(configured))

    def _sources_for(self, configured: Sequence[SourceSettings]) -> list[Source]:
        """Returns a source for each table: the present one if nothing has changed, or else a new one."""
        unused, found = list(self._sources), dict[int, Source]()
        for number, settings in enumerate(configured):
            same = next((source for source in unused if source.settings == settings), None)
            if same and same.login.is_current():
                unused.remove(same)
                found[number] = same
        for number, settings in enumerate(configured):
            if number not in found:
                name = _free_name(settings, {source.name for source in found.values()})
                found[number] = self._new_source(f"sources[{number}]", settings, name)
        return [found[number] for number in sorted(found)]

    def _new_source(self, key: str, settings: SourceSettings, name: str) -> Source:
        source = make_source(key, settings, name, self._intake)
        if source.is_open_to_network and not self._allow_anonymous:
            raise ConfigError(f"{key}.url: anybody can send to {settings.url}, so it needs allow_anonymous")
        return source

    def _replace(self, sources: list[Source]) -> None:
        self._sources = sources
        self._changing = in_background(self._change(after=self._changing))

    async def _change(self, after: asyncio.Task[None] | None) -> None:
        """Stops the removed sources, and only then starts the new ones, which may read the same input."""
        if after and not after.done():
            await after  # so that cancelling this cancels that too
        wanted = self._sources
        gone = {source.name: source for source in self._running if source not in wanted}
        await asyncio.gather(*(source.retire() for source in gone.values()))
        self._running = [source for source in self._running if source in wanted]
        for source in wanted:
            if source in self._running:
                continue
            try:
                await source.open(*self._open_arguments)
            except ConfigError as error:
                source.down(f"{error}; the next reload tries it again")
                continue
            if source.name in gone:
                source.take_over(gone[source.name])
            source.start()
            self._running.append(source)

    def tick(self, now: float) -> None:
        for source in self._sources:
            source.tick(now)

    def report(self) -> list[SourceReport]:
        return [source.report() for source in self._sources]


def _free_name(settings: SourceSettings, taken: set[str]) -> str:
    name = settings.name or str(settings.url)
    numbered = (f"{name}#{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)
