"""How a root signs in to NATS, as keywords of nats-py's `connect`."""

import base64
import re
from pathlib import Path
from typing import Any

import nkeys

from ...access.tls import dialling
from ...access.users import secret
from ...common.errors import ConfigError, describe
from ...config import Config


def credentials(config: Config) -> dict[str, Any]:
    url = config.log
    assert url
    user = config.log_user or url.user
    token = secret("log_token_env", config.log_token_env) if config.log_token_env else url.secret
    keywords: dict[str, Any] = {"user": user, "password": token} if user else {"token": token}
    if config.log_credentials:
        keywords |= _from_file(config.log_credentials)
    if url.scheme == "tls":
        keywords["tls"] = dialling(config.tls)
    return keywords


def _from_file(file: Path) -> dict[str, Any]:
    """nats-py's own reader never returns from a file of another kind, and misreads CRLF."""
    try:
        text = file.read_bytes().replace(b"\0", b"")  # what is wanted is ASCII, also in UTF-16
    except OSError as error:
        raise ConfigError(f"log_credentials: {describe(error)}") from None
    jwt, seed = re.search(rb"eyJ[\w-]+\.[\w-]+\.[\w-]+", text), re.search(rb"\bSU[A-Z2-7]{56}\b", text)
    if not seed:
        raise ConfigError(f"log_credentials: {file} is neither a NATS .creds file nor a user's NKey seed")
    if not jwt:
        return {"nkeys_seed_str": seed[0].decode()}
    pair = nkeys.from_seed(bytearray(seed[0]))
    return {
        "user_jwt_cb": lambda: jwt[0],
        "signature_cb": lambda nonce: base64.b64encode(pair.sign(nonce.encode())),
    }
