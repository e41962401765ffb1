"""Builds a `Config` from a file, variables and flags. Each later one wins, and every error names its key."""

import difflib
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin, get_type_hints

import msgspec

from seshat.filters.encoding import decode_file

from ..common.errors import ConfigError, as_config_error
from .settings import Config, Section
from .urls import Url
from .values import parse_path

S = TypeVar("S", bound=Section)

_WORDS = {
    "array": "a list",
    "bool": "true or false",
    "float": "a fraction",
    "int": "a whole number",
    "object": "a table",
    "str": "text",
}


class PlainKey(NamedTuple):
    """A setting that also has a flag and a variable."""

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
    PlainKey(name, *get_args(hint)[:2])
    for name, hint in get_type_hints(Config, include_extras=True).items()
    if get_origin(hint) is Annotated
]

# Common mistakes in a line of TOML, with advice. The line is never shown, as it may hold a secret.
_MISTAKES = {
    r'=\s*"[^"]*\\': "between double quotes a backslash is an escape; use single quotes",
    r"^\s*```": "remove the Markdown fence",
    r"[^\S \t\r]": "the line has a no-break or other unusual space",
    r"=[\s\[]*[“”„‘’]": "use straight quotes",
    r"=\s*(True|False|TRUE|FALSE|yes|no|on|off)\s*(#|$)": "write true or false",
    r"""^\s*[\w-]+\s*=[\s\[]*[^\s"'\[{][^"']*$""": "text, addresses, sizes and durations need quotes",
}


def load(file: Path | None, variables: Mapping[str, str], flags: Mapping[str, object]) -> Config:
    """Reads the settings. Flags win over variables, and variables over the file. Raises ConfigError."""
    settings = read_toml(file) if file else {}
    given = {key.name: _variable(key, text) for key in PLAIN_KEYS if (text := variables.get(key.variable))}
    for name, value in (given | dict(flags)).items():
        is_path = Path in get_args(keys_of(Config).get(name))
        with as_config_error(f"{name}: "):  # these paths start at the working directory, unlike the file's
            settings[name] = parse_path(value, Path()) if is_path else value
    return make_config(settings, folder=file.parent if file else Path())


def make_config(settings: Mapping[str, object], folder: Path = Path()) -> Config:
    """Checks settings that are shaped like the file. Relative paths start at `folder`."""
    return _make_section(Config, settings, folder)


def read_toml(file: Path) -> dict[str, object]:
    """Reads a TOML file, or raises a ConfigError that names it."""
    try:
        text = decode_file(file.read_bytes())
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{file}: {error}{_advice(text, error)}") from None
    except ValueError as error:
        raise ConfigError(f"{file}: {error}") from None


def _advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Returns advice on the line at fault, if that line is invalid even on its own."""
    number = re.search(r"at line (\d+)", str(error))  # before Python 3.14, only the text has it
    line = text.split("\n")[int(number[1]) - 1][:1000] if number else ""
    try:
        tomllib.loads(line)
    except tomllib.TOMLDecodeError:
        return next((f"; {advice}" for mistake, advice in _MISTAKES.items() if re.search(mistake, line)), "")
    return ""


def _variable(key: PlainKey, text: str) -> object:
    if key.is_switch:
        return {"yes": True, "on": True, "no": False, "off": False}.get(text.lower(), text)
    if key.is_list and key.type != tuple[str, ...]:  # a query has commas of its own
        return [part for part in text.split(",") if part.strip()]
    return text


@cache
def keys_of(kind: type[Section]) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {key: hints[key] for key in kind.__struct_fields__}


def headings() -> Iterator[tuple[str, type[Section]]]:
    """Lists each table below the top of the file, with its heading as it is written."""
    for key, hint in keys_of(Config).items():
        if kind := _section_in(hint):
            yield _heading(key, hint), kind


def _make_section(kind: type[S], table: Mapping[str, object], folder: Path, where: str = "") -> S:
    values = {}
    for key, value in table.items():
        if key not in keys_of(kind):
            raise ConfigError(f"{_below(where, key)}: unknown key{_hint(kind, where, key, value)}")
        values[key] = _shaped(key, keys_of(kind)[key], value, folder)
    for field in msgspec.structs.fields(kind):
        if field.required and field.name not in values:
            raise ConfigError(f"{_below(where, field.name)}: is missing")
    try:
        return msgspec.convert(values, kind, strict=False, dec_hook=partial(_parsed, folder))
    except msgspec.ValidationError as error:
        raise ConfigError(reworded(str(error), where)) from None


def _shaped(key: str, hint: Any, value: object, folder: Path) -> object:
    """Builds the sections in a value, and makes a list of a single value where a list is expected."""
    kind, origin = _section_in(hint), get_origin(hint)
    if not kind:
        if origin is tuple and isinstance(value, str | Path | None):
            return [] if value is None else [value]
        return value

    def section(table: object, where: str) -> Section:
        if not isinstance(table, Mapping):
            raise ConfigError(f"{where}: expected a table, headed {_heading(key, hint)}")
        return _make_section(kind, table, folder, where)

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
    """Returns advice on an unknown key, to follow the error."""
    table, _, name = where.partition(".")
    if name and isinstance(value, Mapping):
        return f'; a name with a dot needs quotes, as in [{table}."{name}.{key}"]'
    if not (home := _home_of(key)):
        return did_you_mean(key, keys_of(kind))
    # A valid key of another table may still be a typo, as `keys` is for `key`, but only if it is very close.
    if typo := did_you_mean(key, keys_of(kind), similarity=0.85):
        return f"{typo} If not, it belongs {home}"
    return f"; it belongs {home}"


def _home_of(key: str) -> str | None:
    """Says where in the file a key is valid, if it is anywhere."""
    if key in keys_of(Config):
        return "at the top of the file, above the first table"
    homes = [heading for heading, kind in headings() if key in keys_of(kind)]
    return f"under {' or '.join(homes)}" if homes else None


def did_you_mean(key: str, known: Iterable[str], similarity: float = 0.6) -> str:
    """Returns a question that names the most similar known key, to follow an error, or else nothing."""
    near = difflib.get_close_matches(str(key), known, n=1, cutoff=similarity)
    return f"; did you mean {near[0]}?" if near else ""


def _parsed(folder: Path, kind: Any, value: object) -> object:
    if kind is Path:
        return parse_path(value, folder)
    if isinstance(value, kind):
        return value
    return Url(value, folder) if kind is Url else kind.parse(value)


def reworded(error: str, table: str) -> str:
    """Rewrites an error of msgspec in TOML's terms, and puts its key first."""
    problem, _, key = error.partition(" - at `$.")
    problem = re.sub(r"`(\w+)(?: \| null)?`", lambda kind: _WORDS.get(kind[1], kind[1]), problem)
    where = _below(table, key.rstrip("`"))
    return f"{where}: {problem[0].lower()}{problem[1:]}" if where else problem
