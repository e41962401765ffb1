"""The `[tls]` section as two contexts: one for those who connect here, one for dialling out."""

import ssl
from typing import NamedTuple

from ..common.errors import keyed
from ..config import Config, Tls
from .certificates import client_context, loaded


class Contexts(NamedTuple):
    server: ssl.SSLContext | None
    parent: ssl.SSLContext | None


def contexts(config: Config) -> Contexts:
    tls = config.tls
    upward = config.parent_tls if config.parent_tls is not None else bool(tls.cert or tls.ca)
    return Contexts(_server(tls) if tls.cert else None, dialling(tls) if upward and config.parent else None)


def dialling(tls: Tls) -> ssl.SSLContext:
    with keyed("tls."):
        return client_context(tls.ca, tls.cert, tls.key)


def _server(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.num_tickets = 0  # a publisher that never reads would close on them with a reset
    if tls.require_client_cert:
        context.verify_mode = ssl.CERT_REQUIRED
    with keyed("tls."):
        return loaded(context, tls.ca, tls.cert, tls.key)
