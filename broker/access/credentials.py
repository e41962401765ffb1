"""The credentials with which a source or a destination signs in to another system."""

from base64 import b64encode

from ..common.errors import ConfigError
from ..config import DestinationSettings, SourceSettings, Url
from .secrets import password_in, secret, token_in


class Credentials:
    """A URL's user, with the secrets from variables or files. Its ValueError starts with the key at fault."""

    def __init__(self, url: Url, settings: SourceSettings | DestinationSettings) -> None:
        for kind in ("password", "token"):
            if getattr(settings, f"{kind}_env") and getattr(settings, f"{kind}_file"):
                raise ValueError(f"{kind}_file: cannot go with {kind}_env")
        self.user = url.user
        self._settings = settings
        password_env, token_env = settings.password_env, settings.token_env
        try:
            self._from_files = password, token = self._read_files()
            self.password = secret("password_env", password_env) if password_env else password or url.password
            self.token = secret("token_env", token_env) if token_env else token
        except ConfigError as error:
            raise ValueError(str(error)) from None
        self.secrets = [self.password, self.token]

    def is_current(self) -> bool:
        """Returns whether its files still hold the same secrets."""
        try:
            return self._read_files() == self._from_files
        except ConfigError:  # the caller then makes new credentials, and reports the error with its key
            return False

    def _read_files(self) -> tuple[str, str]:
        password_file, token_file = self._settings.password_file, self._settings.token_file
        return (
            password_in("password_file", password_file) if password_file else "",
            token_in("token_file", token_file) if token_file else "",
        )

    def http_headers(self) -> dict[str, str]:
        if self.token:
            if not (self.token.isascii() and self.token.isprintable()):
                key = "token_file" if self._settings.token_file else "token_env"
                raise ValueError(f"{key}: a token is one line of ASCII")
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
