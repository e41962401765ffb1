"""From a file, variables and flags to a `Config`. Each later one wins, and every error names its key."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args, get_origin, get_type_hints

from seshat.filters.encoding import decode_file

from ..common.errors import ConfigError
from .paths import parse_path
from .settings import Config
from .tables import make_section


class PlainKey(NamedTuple):
    name: str
    type: Any
    description: str

    @property
    def variable(self) -> str:
        return f"SESHAT_{self.name.upper()}"

    @property
    def is_list(self) -> bool:
        return get_origin(self.type) is tuple

    @property
    def is_switch(self) -> bool:
        return bool in (self.type, *get_args(self.type))


PLAIN_KEYS = [
    PlainKey(name, get_args(hint)[0], get_args(hint)[1].description)
    for name, hint in get_type_hints(Config, include_extras=True).items()
    if get_origin(hint) is Annotated
]

# What a line that is not TOML may look like, and the cure. The line is never shown, as it may hold a secret.
_SLIPS = {
    r'=\s*"[^"]*\\': "between double quotes a backslash is an escape; use single quotes",
    r"^\s*```": "remove the Markdown fence",
    r"[^\S \t\r]": "the line has a no-break or other unusual space",
    r"=[\s\[]*[“”„‘’]": "use straight quotes",
    r"=\s*(True|False|TRUE|FALSE|yes|no|on|off)\s*(#|$)": "write true or false",
    r"""^\s*[\w-]+\s*=[\s\[]*[^\s"'\[{][^"']*$""": "text, addresses, sizes and durations need quotes",
}


def load(file: Path | None, variables: Mapping[str, str], flags: Mapping[str, object]) -> Config:
    settings = _read(file) if file else {}
    given = {key.name: _variable(key, text) for key in PLAIN_KEYS if (text := variables.get(key.variable))}
    for name, value in (given | dict(flags)).items():
        # These paths start at the working directory, unlike the file's.
        settings[name] = _from_here(name, value) if _is_path(name) else value
    return make_config(settings, folder=file.parent if file else Path())


def make_config(settings: Mapping[str, object], folder: Path = Path()) -> Config:
    return make_section(Config, settings, folder)


def _read(file: Path) -> dict[str, object]:
    try:
        text = decode_file(file.read_bytes())
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file}: {error}{_cure(text, str(error))}") from None
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from None


def _cure(text: str, error: str) -> str:
    number = re.search(r"at line (\d+)", error)
    if not (number and error.startswith(("Invalid", "Unescaped", "Expected newline"))):
        return ""
    line = text.split("\n")[int(number[1]) - 1][:1000]
    return next((f"; {cure}" for slip, cure in _SLIPS.items() if re.search(slip, line)), "")


def _variable(key: PlainKey, text: str) -> object:
    if key.is_switch:
        return {"yes": True, "on": True, "no": False, "off": False}.get(text.lower(), text)
    if key.is_list and key.type != tuple[str, ...]:  # a query has commas of its own
        return [part for part in text.split(",") if part.strip()]
    return text


def _from_here(name: str, value: object) -> Path:
    try:
        return parse_path(value, Path())
    except ValueError as error:
        raise ConfigError(f"{name}: {error}") from None


def _is_path(name: str) -> bool:
    return any(key.name == name and Path in get_args(key.type) for key in PLAIN_KEYS)
