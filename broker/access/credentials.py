"""The credentials with which a source or a destination signs in to another system."""

from base64 import b64encode

from ..common.errors import ConfigError
from ..config import Url
from .secrets import secret


class Credentials:
    """A URL's user, with the secrets from the environment. Its ValueError starts with the key at fault."""

    def __init__(self, url: Url, password_env: str | None, token_env: str | None) -> None:
        self.user = url.user
        try:
            self.password = secret("password_env", password_env) if password_env else url.password
            self.token = secret("token_env", token_env) if token_env else ""
        except ConfigError as error:
            raise ValueError(str(error)) from None
        self.secrets = [self.password, self.token]

    def http_headers(self) -> dict[str, str]:
        if self.token:
            if not (self.token.isascii() and self.token.isprintable()):
                raise ValueError("token_env: a token is one line of ASCII")
            return {"Authorization": f"Bearer {self.token}"}
        if self.user or self.password:
            login = f"{self.user}:{self.password}".encode(errors="surrogateescape")
            return {"Authorization": f"Basic {b64encode(login).decode()}"}
        return {}

    def hide(self, text: str) -> str:
        """Takes the secrets out of what a library or a server has said."""
        for hidden in filter(None, self.secrets):
            text = text.replace(hidden, "***")
        return text
