"""`tls://HOST:PORT`: the same as tcp://, from a server whose certificate must fit its name."""

import ssl

from ..access.certificates import client_context
from ..config import SourceSettings
from ..publishing import Intake
from .tcp import TcpSource


class TlsSource(TcpSource):
    def __init__(self, settings: SourceSettings, name: str, intake: Intake) -> None:
        super().__init__(settings, name, intake)
        self.context = context_for(settings)


def context_for(settings: SourceSettings) -> ssl.SSLContext:
    """Returns a context that trusts the source's `ca`, or else the system's authorities, but never [tls]."""
    return client_context(settings.ca, settings.cert, settings.key)
