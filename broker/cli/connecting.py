"""The options for connecting to a broker, and the event loop, for the commands that use the network."""

import asyncio
import errno
import functools
import logging
import os
import signal
import ssl
from collections.abc import Callable, Coroutine
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import click

from ..access.tls import client_context
from ..client import BlockingClient, Client
from ..client.client import DEFAULT_ADDRESS, TIMEOUT
from ..common.errors import BrokerError
from ..config import Address, Duration
from .terminal import report

T = TypeVar("T")
C = TypeVar("C", Client, BlockingClient)

TOKEN_VARIABLE = "SESHAT_TOKEN"

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_OPTIONS = (
    click.option(
        "--broker",
        multiple=True,
        type=Address.parse,
        metavar="HOST:PORT",
        help=f"The broker; give several to fail over. Default: {DEFAULT_ADDRESS}.",
    ),
    click.option("--user", metavar="NAME", help=f"Sign in, with the token in {TOKEN_VARIABLE}."),
    click.option("--tls", is_flag=True, help="Use TLS, and trust the system's authorities."),
    click.option("--tls-ca", type=_FILE, help="Use TLS, and trust this authority alone."),
    click.option("--tls-cert", type=_FILE, help="Use TLS, and show this client certificate."),
    click.option("--tls-key", type=_FILE, help="The certificate's key, unless its file holds that too."),
    click.option(
        "--timeout",
        type=Duration.parse,
        default=f"{TIMEOUT:g}s",
        metavar="DURATION",
        help=f"How long a broker may be silent. Default: {TIMEOUT:g}s.",
    ),
)


@dataclass(frozen=True)
class Target:
    """The brokers to connect to, with the credentials and the TLS settings."""

    addresses: tuple[str, ...]  # empty without --broker
    user: str | None
    token: str | None = field(repr=False)
    tls: ssl.SSLContext | bool
    timeout: float

    def connect(self) -> BlockingClient:
        """Make a blocking client, which is closed when the command ends."""
        return click.get_current_context().with_resource(closing(self.make(BlockingClient)))

    def make(self, kind: type[C]) -> C:
        return kind(*self.addresses, user=self.user, token=self.token, tls=self.tls, timeout=self.timeout)


def client_options(command: Callable[..., T]) -> Callable[..., T]:
    """Give a command the connection options as one argument, `target`, and report its BrokerError."""

    @functools.wraps(command)
    def with_target(*args: Any, **values: Any) -> T:
        broker, user, tls, timeout = map(values.pop, ("broker", "user", "tls", "timeout"))
        files = [values.pop(name) for name in ("tls_ca", "tls_cert", "tls_key")]
        context = _context(*files) if any(files) else tls
        target = Target(tuple(map(str, broker)), user, _token(user), context, timeout)
        _show_client_log()
        try:
            return command(*args, target=target, **values)
        except BrokerError as error:
            raise click.ClickException(f"{error.code}: {error.reason}{_advice(error, target)}") from None

    for option in reversed(_OPTIONS):
        option(with_target)
    return with_target


def _advice(error: BrokerError, target: Target) -> str:
    if error.code == "denied" and not target.user:
        return f" (sign in with --user and {TOKEN_VARIABLE})"
    if error.code == "unreachable" and error.reason.endswith(os.strerror(errno.ECONNREFUSED)):
        return (
            " (no broker listens there; start one with `seshat-broker serve`, or name another with --broker)"
        )
    return ""


def _token(user: str | None) -> str | None:
    if user is None:
        return None
    if not (token := os.environ.get(TOKEN_VARIABLE, "").strip()):
        raise click.UsageError(f"--user needs a token in the variable {TOKEN_VARIABLE}")
    return token


def _context(ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    if key and not cert:
        raise click.UsageError("--tls-key needs --tls-cert")
    try:
        return client_context(ca, cert, key)
    except ValueError as error:
        raise click.UsageError(f"--tls-{error}") from None


class _ReportHandler(logging.Handler):
    """Prints the client's log lines as the command's own reports."""

    def emit(self, record: logging.LogRecord) -> None:
        report(record.getMessage())


@functools.cache
def _show_client_log() -> None:
    log = logging.getLogger("seshat.broker.client")
    log.setLevel(logging.INFO)
    log.addHandler(_ReportHandler())


def run(main: Coroutine[Any, Any, T]) -> T:
    try:
        import uvloop
    except ImportError:
        return asyncio.run(main)
    return uvloop.run(main)


def stop_signal() -> asyncio.Event:
    """Return an event that SIGTERM and SIGINT set."""
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop
