"""Templates, which write a match for people: `{severity}: {headline}`.

A template is parsed once, into literal text and placeholders. Filling it in only joins those, so a value is
never read as a template.
"""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import NamedTuple

import msgspec

from seshat.filters.errors import QueryError
from seshat.filters.evaluator import Evaluation
from seshat.filters.headers import decode_headers
from seshat.filters.scan import parse_message
from seshat.filters.syntax import parse_field
from seshat.filters.tree import Field

from .match import Match

MATCH_PLACEHOLDERS = ("query", "topic", "position", "event")

# A field may have a bracket, whose quoted literals may hold braces.
_TOKEN = re.compile(r"""\{\{|\}\}|\{(?P<name>(?:[^{}'"`]|'[^']*+'|"[^"]*+"|`[^`]*+`)*+)\}|\{|\}|[^{}]+""")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


class MatchValues:
    """What templates can say about one match. Its message is parsed once, and only if a field is needed."""

    def __init__(self, match: Match, day_first: bool) -> None:
        self.match = match
        self._day_first = day_first

    def first(self, field: Field) -> str:
        return next((value.text for value in self._message.values(field) if value.text), "")

    @cached_property
    def _message(self) -> Evaluation:
        return Evaluation(
            parse_message(self.match.message), self._day_first, headers=decode_headers(self.match.headers)
        )


class Placeholder(NamedTuple):
    """One placeholder as it is written, and the function that gives its value."""

    written: str
    read: Callable[[MatchValues], str]


class Template:
    """A text with placeholders. A bad one raises a ValueError that starts with `key`."""

    def __init__(self, key: str, text: str, day_first: bool) -> None:
        self.is_one_line = "\n" not in text.rstrip("\n")
        try:
            self._parts = list(_parts(text, day_first))
        except ValueError as error:
            raise ValueError(f"{key}: {error}") from None
        self.placeholders = [part for part in self._parts if isinstance(part, Placeholder)]

    def fill(self, values: MatchValues, clean: Callable[[str], str] = str) -> str:
        """Returns the text for one match. Each value passes through `clean`."""
        return "".join(part if isinstance(part, str) else clean(part.read(values)) for part in self._parts)


class JsonTemplate:
    """A table whose strings are templates, at any depth. Its keys and its other values stay as they are."""

    def __init__(self, key: str, table: dict[str, object], day_first: bool) -> None:
        def parsed(key: str, value: object) -> object:
            if isinstance(value, dict):
                return {name: parsed(f"{key}.{name}", item) for name, item in value.items()}
            if isinstance(value, list):
                return [parsed(f"{key}[{number}]", item) for number, item in enumerate(value)]
            if not isinstance(value, str):
                return value
            template = Template(key, value, day_first)
            self.placeholders += template.placeholders
            return template

        self.placeholders: list[Placeholder] = []
        self._table = parsed(key, table)

    def fill(self, values: MatchValues) -> bytes:
        return msgspec.json.encode(self._table, enc_hook=lambda template: template.fill(values))


def on_one_line(text: str) -> str:
    """Replaces each run of line breaks and other control characters with a space."""
    return _CONTROLS.sub(" ", text)


def _parts(text: str, day_first: bool) -> Iterator[str | Placeholder]:
    for token in _TOKEN.finditer(text):
        if token["name"] is not None:
            yield Placeholder(token[0], _reader(token["name"].strip(), day_first))
        elif token[0] == "{":
            raise ValueError(f"the {{ at character {token.start() + 1} is not closed; write {{{{ for a brace")
        else:
            yield token[0][0] if token[0] in ("{{", "}}") else token[0]


def _reader(name: str, day_first: bool) -> Callable[[MatchValues], str]:
    if name.startswith("@@"):
        if name[2:] not in MATCH_PLACEHOLDERS:
            known = ", ".join(f"{{@@{each}}}" for each in MATCH_PLACEHOLDERS)
            raise ValueError(f"{{{name}}} is unknown; expected {known}")
        return lambda values: str(getattr(values.match, name[2:]))
    try:
        field = parse_field(name, day_first=day_first)
    except QueryError:
        hint = "such as {headline} or {/event/@uid}; write {{ for a brace"
        raise ValueError(f"{{{name}}} is not a field, {hint}") from None
    return lambda values: values.first(field)
