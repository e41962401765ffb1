"""A destination's settings with its secrets filled in. It knows them, so it also words the errors."""

import ssl

from ..access.certificates import client_context
from ..access.users import secret
from ..common.errors import describe
from ..config import Address, DestinationSettings, Url
from .base import RefusedError, UnavailableError

LONGEST_REASON = 300


class Endpoint:
    def __init__(self, key: str, settings: DestinationSettings) -> None:
        self.url = settings.url or Url(secret(f"{key}.url_env", settings.url_env or ""))
        self.timeout = settings.timeout
        self.user, self.password = self.url.user, self.url.password
        if settings.password_env:
            self.password = secret(f"{key}.password_env", settings.password_env)
        self.token = secret(f"{key}.token_env", settings.token_env) if settings.token_env else ""
        self.ca = settings.ca

    @property
    def is_local(self) -> bool:
        return Address(self.url.host, 0).is_loopback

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
