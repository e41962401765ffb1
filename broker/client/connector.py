"""Finds a broker that answers among a client's addresses, and signs in."""

import asyncio
import ssl
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ..common.errors import BrokerError, describe
from ..config import Address
from . import wire
from .connection import Connection
from .reader import fields, numbers


class Hello(NamedTuple):
    """What a broker says of itself. None is what it does not know, or is too old to say."""

    log: str | None
    position: int | None
    message_size: int | None

    @classmethod
    def of(cls, text: str) -> "Hello":
        log, figures = fields(text).get("log", "-"), numbers(text)
        return cls(None if log == "-" else log, figures.get("position"), figures.get("message_size"))


class Connector:
    def __init__(
        self,
        addresses: Sequence[str],
        user: str | None,
        token: str | None,
        tls: bool | ssl.SSLContext,
        timeout: float,
    ) -> None:
        if (user is None) != (token is None):
            raise ValueError("a user and a token go together")
        if not timeout > 0:
            raise ValueError("the timeout must be above 0")
        self._addresses = [Address.parse(address) for address in addresses]
        self._auth = None if user is None or token is None else wire.auth(user, token)
        self._tls = ssl.create_default_context() if tls is True else tls or None
        self.timeout = timeout

    async def connect(self, avoid: Connection | None = None) -> tuple[Connection, Hello]:
        """Tries each address once, in order, but that of a connection which has just failed last."""
        reasons = []
        for address in sorted(self._addresses, key=lambda each: bool(avoid and avoid.address == str(each))):
            try:
                async with asyncio.timeout(self.timeout):
                    return await self._open(address)
            except TimeoutError:
                reasons.append(f"{address}: no answer for {self.timeout:g} s")
            except OSError as error:
                reasons.append(f"{address}: {_describe(error)}")
            except BrokerError as error:
                if error.code == "denied":
                    raise
                reasons.append(self._explain(address, error))
        raise BrokerError("unreachable", "; ".join(reasons))

    async def _open(self, address: Address) -> tuple[Connection, Hello]:
        _, connection = await asyncio.get_running_loop().create_connection(
            lambda: Connection(str(address), self.timeout), address.host, address.port, ssl=self._tls
        )
        with ExitStack() as on_failure:
            on_failure.callback(connection.close)
            if self._auth:
                await connection.ask(self._auth)
            hello = Hello.of(await connection.ask(wire.HELLO))
            on_failure.pop_all()
        return connection, hello

    def _explain(self, address: Address, error: BrokerError) -> str:
        if error.code != "disconnected":
            return f"{address} answered: {error.code} {error.reason.strip()}"
        return f"{error.reason} (does it want {'a client certificate' if self._tls else 'TLS'}?)"


def _describe(error: OSError) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"its certificate cannot be trusted: {error.verify_message}"
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {str(error.reason).replace('_', ' ').lower()}"
    return describe(error) or "the connection was closed during the TLS handshake"
