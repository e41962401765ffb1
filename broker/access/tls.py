"""Makes every TLS context: for the broker's ports, and for its connections to others."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ..common.errors import as_config_error, describe
from ..config import Config, Tls


class Contexts(NamedTuple):
    """The TLS contexts for the broker's own ports and for the link to its parent. None means no TLS."""

    server: ssl.SSLContext | None
    parent: ssl.SSLContext | None


def contexts(config: Config) -> Contexts:
    tls = config.tls
    upward = config.parent_tls if config.parent_tls is not None else bool(tls.cert or tls.ca)
    with as_config_error("tls."):
        return Contexts(
            _server_context(tls) if tls.cert else None,
            client_context(tls.ca, tls.cert, tls.key) if upward and config.parent else None,
        )


def client_context(ca: Path | None, cert: Path | None = None, key: Path | None = None) -> ssl.SSLContext:
    """Returns a context that verifies host names, and trusts only `ca`, or else the system's authorities.

    A bad file raises a ValueError that begins with ca, cert or key.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if ca else ssl.create_default_context()
    return _load(context, ca, cert, key)


def _server_context(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.num_tickets = 0  # a publisher that closes with unread tickets would send a reset
    if tls.require_client_cert:
        context.verify_mode = ssl.CERT_REQUIRED
    return _load(context, tls.ca, tls.cert, tls.key)


def _load(context: ssl.SSLContext, ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    if ca:
        _trust(context, "ca", ca)
    if cert:
        _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "cert", cert)  # to tell which of the two is at fault
        with _reading("key", key or cert, "holds no unencrypted key, in PEM form, that fits the certificate"):
            context.load_cert_chain(cert, key, password=lambda: b"")  # or it would ask the terminal
    return context


def _trust(context: ssl.SSLContext, name: str, file: Path) -> None:
    with _reading(name, file, "holds no certificate in PEM form"):
        # Read as text, as OpenSSL rejects what an editor may add: a byte order mark, a comment's accents.
        context.load_verify_locations(cadata=file.read_text("ascii", "ignore"))


@contextmanager
def _reading(name: str, file: Path, fault: str) -> Iterator[None]:
    try:
        yield
    except (ssl.SSLError, ValueError):
        raise ValueError(f"{name}: {file} {fault}") from None
    except OSError as error:
        raise ValueError(f"{name}: {file}: {describe(error).removeprefix(f'{file}: ')}") from None
