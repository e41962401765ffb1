"""Certificates and keys from files, for whatever speaks TLS. A ValueError begins with ca, cert or key."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ..common.errors import describe


def client_context(ca: Path | None, cert: Path | None = None, key: Path | None = None) -> ssl.SSLContext:
    """It verifies host names, and trusts `ca` alone, or without one the system's authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if ca else ssl.create_default_context()
    return loaded(context, ca, cert, key)


def loaded(context: ssl.SSLContext, ca: Path | None, cert: Path | None, key: Path | None) -> ssl.SSLContext:
    if ca:
        _trust(context, "ca", ca)
    if cert:
        _trust(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), "cert", cert)  # to tell which of the two is at fault
        with _reading("key", key or cert, "holds no unencrypted key, in PEM form, that fits the certificate"):
            context.load_cert_chain(cert, key, password=lambda: b"")  # or it would ask the terminal
    return context


def _trust(context: ssl.SSLContext, name: str, file: Path) -> None:
    with _reading(name, file, "holds no certificate in PEM form"):
        # As text, for OpenSSL stumbles over what an editor may add: a byte order mark, a comment's accents.
        context.load_verify_locations(cadata=file.read_text("ascii", "ignore"))


@contextmanager
def _reading(name: str, file: Path, fault: str) -> Iterator[None]:
    try:
        yield
    except (ssl.SSLError, ValueError):
        raise ValueError(f"{name}: {file} {fault}") from None
    except OSError as error:
        raise ValueError(f"{name}: {file}: {describe(error).removeprefix(f'{file}: ')}") from None
