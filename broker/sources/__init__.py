"""Input that the broker fetches for itself. A kind of source is a module here, and a row in KINDS."""

import asyncio
from collections import Counter
from collections.abc import Sequence

from seshat.overlay.report import SourceReport

from ..common.errors import keyed
from ..common.kinds import Kind, class_for
from ..config import SourceSettings
from ..publishing import Intake
from ..storage import DataDir
from .base import Source

KINDS = {
    "tcp": Kind("tcp:TcpSource"),
    "tls": Kind("tcp:TcpSource", ("ca", "cert", "key")),
    "vtp": Kind("vtp:VtpSource"),
    "file": Kind("file:FileSource", ("interval",)),
    "http": Kind("http:HttpSource", ("interval", "ca", "cert", "key")),  # it may redirect to https
    "https": Kind("http:HttpSource", ("interval", "ca", "cert", "key")),
}


class Sources:
    """All configured sources of one broker."""

    def __init__(self, configured: Sequence[SourceSettings], intake: Intake) -> None:
        self._sources: list[Source] = []
        names = Counter[str]()
        for number, settings in enumerate(configured):
            names[name := settings.name or str(settings.url)] += 1
            with keyed(f"sources[{number}]."):
                kind = class_for(__name__, KINDS, settings.url.scheme, settings)
                self._sources.append(kind(settings, name + f"#{names[name]}" * (names[name] > 1), intake))

    async def start(self, broker_name: str, data_dir: DataDir | None) -> None:
        for source in self._sources:
            await source.open(broker_name, data_dir)
        for source in self._sources:
            source.start()

    async def stop(self) -> None:
        await asyncio.gather(*(source.stop() for source in self._sources))

    def tick(self, now: float) -> None:
        for source in self._sources:
            source.tick(now)

    def report(self) -> list[SourceReport]:
        return [source.report() for source in self._sources]
