"""From nested tables to sections. A mistake in their shape is told in the words of TOML, with its key."""

import difflib
import re
from collections.abc import Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from ..common.errors import ConfigError
from .paths import parse_path
from .settings import Config, Section
from .urls import Url

S = TypeVar("S", bound=Section)

_WORDS = {
    "array": "a list",
    "bool": "true or false",
    "float": "a fraction",
    "int": "a whole number",
    "object": "a table",
    "str": "text",
}


@cache
def keys_of(kind: type[Section]) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {key: hints[key] for key in kind.__struct_fields__}


def headings() -> Iterator[tuple[str, type[Section]]]:
    """Each table below the top of the file, as its heading is written."""
    for key, hint in keys_of(Config).items():
        if kind := _section_in(hint):
            yield _heading(key, hint), kind


def make_section(kind: type[S], table: Mapping[str, object], folder: Path, where: str = "") -> S:
    values = {}
    for key, value in table.items():
        if key not in keys_of(kind):
            raise ConfigError(f"{_below(where, key)}: unknown key{_hint(kind, where, key, value)}")
        values[key] = _shaped(key, keys_of(kind)[key], value, folder)
    try:
        return msgspec.convert(values, kind, strict=False, dec_hook=partial(_parsed, folder))
    except msgspec.ValidationError as error:
        raise ConfigError(_reworded(str(error), where)) from None


def _shaped(key: str, hint: Any, value: object, folder: Path) -> object:
    kind, origin = _section_in(hint), get_origin(hint)
    if not kind:
        return [value] if origin is tuple and isinstance(value, str) else value

    def section(table: object, where: str) -> Section:
        if not isinstance(table, Mapping):
            raise ConfigError(f"{where}: expected a table, headed {_heading(key, hint)}")
        return make_section(kind, table, folder, where)

    if origin is None:
        return section(value, key)
    if origin is dict and isinstance(value, Mapping):
        return {name: section(table, f"{key}.{name}") for name, table in value.items()}
    if origin is tuple and isinstance(value, list | tuple):
        return [section(table, f"{key}[{number}]") for number, table in enumerate(value)]
    raise ConfigError(f"{key}: expected tables, each headed {_heading(key, hint)}")


def _section_in(hint: Any) -> type[Section] | None:
    return next((kind for kind in (hint, *get_args(hint)) if kind in Section.__subclasses__()), None)


def _heading(key: str, hint: Any) -> str:
    return {tuple: f"[[{key}]]", dict: f"[{key}.NAME]"}.get(get_origin(hint), f"[{key}]")


def _below(where: str, key: str) -> str:
    return ".".join(filter(None, (where, key)))


def _hint(kind: type[Section], where: str, key: str, value: object) -> str:
    table, _, name = where.partition(".")
    if name and isinstance(value, Mapping):
        return f'; a name with a dot needs quotes, as in [{table}."{name}.{key}"]'
    if key in keys_of(Config):
        return "; it belongs at the top of the file, above the first table"
    homes = [heading for heading, other in headings() if key in keys_of(other)]
    near = difflib.get_close_matches(str(key), keys_of(kind), n=1)
    if homes:
        return f"; it belongs under {' or '.join(homes)}"
    return f"; did you mean {near[0]}?" if near else ""


def _parsed(folder: Path, kind: Any, value: object) -> object:
    if kind is Path:
        return parse_path(value, folder)
    if isinstance(value, kind):
        return value
    return Url(value, folder) if kind is Url else kind.parse(value)


def _reworded(error: str, table: str) -> str:
    problem, _, key = error.partition(" - at `$.")
    if missing := re.fullmatch(r"Object missing required field `(\w+)`", problem):
        problem, key = "is missing", missing[1]
    elif problem.startswith("Expected `"):
        problem = re.sub(r"`(\w+)(?: \| null)?`", lambda kind: _WORDS.get(kind[1], kind[1]), problem)
    where = _below(table, key.rstrip("`"))
    return f"{where}: {problem[0].lower()}{problem[1:]}" if where else problem
