"""A destination's settings with its secrets filled in. It knows them, so it also words the errors."""

import ssl
from urllib.parse import parse_qsl, unquote, urlsplit

from ..access.certificates import client_context
from ..access.users import secret
from ..config import Address, DestinationSettings
from ..config.urls import Url
from ..errors import describe
from .base import RefusedError, UnavailableError

LONGEST_REASON = 300


class Endpoint:
    def __init__(self, key: str, settings: DestinationSettings) -> None:
        self.url = settings.url or Url.parse(secret(f"{key}.url_env", settings.url_env or ""))
        self.timeout = settings.timeout
        self.parts = parts = urlsplit(self.url.secret_text)
        self.user = unquote(parts.username or "")
        self.password = unquote(parts.password or "")
        if settings.password_env:
            self.password = secret(f"{key}.password_env", settings.password_env)
        self.token = secret(f"{key}.token_env", settings.token_env) if settings.token_env else ""
        self.ca = settings.ca

    @property
    def is_local(self) -> bool:
        return Address(self.url.host, 0).is_loopback

    def options(self, *known: str) -> dict[str, str]:
        """What follows `?` in the URL. A `+` is itself, as mail addresses have them."""
        options: dict[str, str] = {}
        for name, value in parse_qsl(self.parts.query.replace("+", "%2B"), keep_blank_values=True):
            if name not in known:
                raise ValueError(f"the URL has an unknown option; expected {', '.join(known)}")
            options[name] = f"{options[name]},{value}" if name in options else value
        return options

    def tls(self) -> ssl.SSLContext:
        return client_context(self.ca)

    def reason(self, error: Exception) -> str:
        """One short line without secrets, whatever a library or the receiver said."""
        if isinstance(error, TimeoutError):
            return f"no answer within {self.timeout:g} s"
        text = describe(error) if isinstance(error, OSError) else str(error)
        if not isinstance(error, OSError | RefusedError | UnavailableError):
            text = f"{type(error).__name__}: {text}"
        for hidden in filter(None, (self.password, self.token)):
            text = text.replace(hidden, "***")
        return " ".join(text.split())[:LONGEST_REASON]
