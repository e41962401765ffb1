"""`tls://HOST:PORT`: the same as tcp://, from a server whose certificate must fit its name."""

from __future__ import annotations

import ssl
from typing import TYPE_CHECKING

from ..access.certificates import client_context
from ..config import SourceSettings
from .tcp import TcpSource

if TYPE_CHECKING:
    from ..node import Node


class TlsSource(TcpSource):
    def __init__(self, node: Node, settings: SourceSettings, name: str) -> None:
        super().__init__(node, settings, name)
        self.context = context_for(settings)


def context_for(settings: SourceSettings) -> ssl.SSLContext:
    """It trusts the source's `ca`, or else the system's authorities. The broker's own [tls] has no say."""
    return client_context(settings.ca, settings.cert, settings.key)
