"""Input that the broker fetches for itself. A kind of source is a module here, and a row in KINDS."""

import asyncio
import itertools
from collections.abc import Callable, Sequence
from functools import partial

from seshat.overlay.report import SourceReport

from ..common.errors import ConfigError, keyed
from ..common.kinds import Kind, class_for
from ..config import SourceSettings
from ..publishing import Intake
from ..storage import DataDir
from .base import Source

TLS = ("ca", "cert", "key")
WEB = (*TLS, "password_env", "token_env", "headers")  # TLS even for http:, as it may redirect to https:
SESSION = ("password_env", "group")

KINDS = {
    "tcp": Kind("tcp:TcpSource"),
    "tls": Kind("tcp:TcpSource", TLS),
    "vtp": Kind("vtp:VtpSource"),
    "udp": Kind("udp:UdpSource"),
    "file": Kind("file:FileSource", ("interval",)),
    "http": Kind("http:HttpSource", (*WEB, "interval")),
    "https": Kind("http:HttpSource", (*WEB, "interval")),
    "ws": Kind("websocket:WebSocketSource", (*WEB, "send")),
    "wss": Kind("websocket:WebSocketSource", (*WEB, "send")),
    "kafka": Kind("kafka:KafkaSource", (*SESSION, *TLS, "token_env", "start", "options"), extra="kafka"),
    "mqtt": Kind("mqtt:MqttSource", SESSION, extra="mqtt"),
    "mqtts": Kind("mqtt:MqttSource", (*SESSION, *TLS), extra="mqtt"),
    "stomp": Kind("stomp:StompSource", (*SESSION, "options"), extra="stomp"),
    "stomps": Kind("stomp:StompSource", (*SESSION, *TLS, "options"), extra="stomp"),
    "nats": Kind("nats:NatsSource", (*SESSION, *TLS, "token_env"), extra="nats"),
}


class Sources:
    """All configured sources of one broker."""

    def __init__(self, configured: Sequence[SourceSettings], intake: Intake) -> None:
        self._intake = intake
        self._sources: list[Source] = []
        self._sources = self._sources_for(configured)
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
                with keyed(f"sources[{number}]."):
                    kind = class_for(__name__, KINDS, settings.url.scheme, settings)
                    found[number] = kind(settings, name, self._intake)
        return [found[number] for number in sorted(found)]

    def _replace(self, sources: list[Source]) -> None:
        self._sources = sources
        self._changing = asyncio.create_task(self._change(after=self._changing))

    async def _change(self, after: asyncio.Task[None] | None) -> None:
        """Stops the sources that are gone before it starts the new ones, which may read the same input."""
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
