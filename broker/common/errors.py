"""The errors that a broker reports, and how their text is made safe for a reply or a terminal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

MAX_REASON_LENGTH = 1000


class BrokerError(Exception):
    """A request that a broker has refused. `code` is one of the protocol's, such as `syntax` or `denied`."""

    def __init__(self, code: str, reason: str) -> None:
        super().__init__(code, reason)
        self.code = code
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


class ConfigError(Exception):
    """A setting that a broker cannot start with. The text names the key."""


@contextmanager
def as_config_error(prefix: str = "") -> Iterator[None]:
    """Turns a ValueError into a ConfigError whose text begins with `prefix`, which names the key."""
    try:
        yield
    except ValueError as error:
        raise ConfigError(f"{prefix}{error}") from None


def describe(error: OSError) -> str:
    """Returns the system's text for an error, without its number or what the event loop has added."""
    reason = os.strerror(error.errno) if error.errno and type(error).__module__ == "builtins" else None
    reason = reason or error.strerror or str(error)
    return f"{error.filename}: {reason}" if error.filename else reason


def one_line(text: str) -> str:
    """Escapes every character that would break the line or control a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def short_line(text: str) -> str:
    """Returns the text as `one_line` does, cut to MAX_REASON_LENGTH characters."""
    return one_line(text if len(text) <= MAX_REASON_LENGTH else text[:MAX_REASON_LENGTH] + "...")
