"""Reads tokens and passwords from where the configuration says they are. No error quotes one."""

import os
from pathlib import Path

from seshat.filters.encoding import decode_file

from ..common.errors import ConfigError, as_config_error, describe

MAX_FILE_SIZE = 64 << 10


def secret(key: str, variable: str) -> str:
    if not (value := os.environ.get(variable, "").strip()):
        raise ConfigError(f"{key}: the environment variable {variable} is not set")
    return value


def tokens_in(key: str, file: Path) -> list[str]:
    """Returns the tokens of a file, which has one a line. Blank lines and comments are skipped."""
    with as_config_error(f"{key}: {file}: "):
        lines = [line.strip() for line in decode_file(_read(file)).split("\n")]
        tokens = {number: line for number, line in enumerate(lines, 1) if line and not line.startswith("#")}
        for number, token in tokens.items():
            if " " in token or not token.isprintable():
                raise ValueError(f"line {number} is not one word; expected a token alone on each line")
        if not tokens:
            raise ValueError("it holds no token")
    return list(tokens.values())


def token_in(key: str, file: Path) -> str:
    """Returns the token of a file that must hold only one."""
    token, *others = tokens_in(key, file)
    if others:
        raise ConfigError(f"{key}: {file}: it holds {len(others) + 1} tokens, and only one can be sent")
    return token


def password_in(key: str, file: Path) -> str:
    """Returns the one line of a file. Unlike a token, a password may have spaces, or begin with #."""
    with as_config_error(f"{key}: {file}: "):
        password = decode_file(_read(file)).strip()
        if not password or "\n" in password:
            raise ValueError("expected one line, with the password")
    return password


def _read(file: Path) -> bytes:
    try:
        # Without O_NONBLOCK, a named pipe that nobody writes to would stop the broker.
        with open(file, "rb", opener=lambda path, flags: os.open(path, flags | os.O_NONBLOCK)) as stream:
            data = stream.read(MAX_FILE_SIZE + 1) or b""
    except OSError as error:
        raise ValueError(describe(error).removeprefix(f"{file}: ")) from None
    if len(data) > MAX_FILE_SIZE:
        raise ValueError(f"it is larger than {MAX_FILE_SIZE >> 10} KiB")
    return data
