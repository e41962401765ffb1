"""The few pyparsing elements that the grammars are made of.

The grammars never go back on a choice, so parsing is linear, and the first thing that is missing is the
error. All that varies from one parse to the next is in its `QueryText`, so threads can share a grammar.
"""

import re
import sys
from abc import abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from pyparsing import ParseException, ParserElement, Token

from ..errors import QueryError
from .source import MAX_DEPTH, QueryText

Parsed = tuple[int, list[Any]]

_SHALLOW = 3
_SPARE_FRAMES = 400
_MOST_FRAMES = 128 * MAX_DEPTH


class Element(Token):
    """Subclasses say how to `read`. They call one another directly, to spare an exception for each miss."""

    def __init__(self) -> None:
        super().__init__()
        self.mayIndexError = False
        self.callPreparse = False
        self.leave_whitespace()

    def parseImpl(self, instring: Any, loc: int, do_actions: bool = True) -> Parsed:  # noqa: N802
        if parsed := self.read(instring, loc):
            return parsed
        raise ParseException(instring, loc, "")

    @abstractmethod
    def read(self, source: QueryText, at: int) -> Parsed | None: ...


def reader(element: ParserElement) -> Callable[[QueryText, int], Parsed | None]:
    if isinstance(element, Element):
        return element.read
    element.streamline()

    def read(source: QueryText, at: int) -> Parsed | None:
        try:
            end, tokens = element._parse(source, at)
        except ParseException:
            return None
        return end, list(tokens)

    return read


class Terminal(Element):
    """A regular expression, after any white space. It gives `make(match)`, or nothing without `make`."""

    def __init__(self, pattern: str, make: Callable[[re.Match[str]], object] | None = None) -> None:
        super().__init__()
        self.pattern = re.compile(pattern, re.DOTALL)
        self.make = make

    def read(self, source: QueryText, at: int) -> Parsed | None:
        match = self.pattern.match(source, source.skip_space(at))
        return match and (match.end(), [self.make(match)] if self.make else [])


class First(Element):
    """The first of several that is there. If none is, and `what` names them, that is the error."""

    def __init__(self, *choices: ParserElement, what: str | None = None) -> None:
        super().__init__()
        self.choices = [reader(choice) for choice in choices]
        self.what = what

    def read(self, source: QueryText, at: int) -> Parsed | None:
        for choice in self.choices:
            if parsed := choice(source, at):
                return parsed
        if self.what:
            raise source.expected(self.what, at)
        return None


class Then(Element):
    """`head + rest`, for a head that is seldom there."""

    def __init__(self, head: ParserElement, rest: ParserElement) -> None:
        super().__init__()
        self.head, self.rest = reader(head), reader(rest)

    def read(self, source: QueryText, at: int) -> Parsed | None:
        head = self.head(source, at)
        rest = head and self.rest(source, head[0])
        return head and rest and (rest[0], head[1] + rest[1])


class Separated(Element):
    """`item separator item ...`. After a separator, `then` is read where that differs from the first item."""

    def __init__(
        self, item: ParserElement, separator: ParserElement, then: ParserElement | None = None
    ) -> None:
        super().__init__()
        self.first, self.separator, self.then = reader(item), reader(separator), reader(then or item)

    def read(self, source: QueryText, at: int) -> Parsed | None:
        if not (parsed := self.first(source, at)):
            return None
        at, tokens = parsed
        while (mark := self.separator(source, at)) and (parsed := self.then(source, mark[0])):
            at = parsed[0]
            tokens += mark[1] + parsed[1]
        return at, tokens


class Rule(Element):
    """Gives `build(source, start, *tokens)` for what `body` reads."""

    def __init__(self, body: ParserElement, build: Callable[..., object]) -> None:
        super().__init__()
        self.body = reader(body)
        self.build = build

    def read(self, source: QueryText, at: int) -> Parsed | None:
        start = source.skip_space(at)
        parsed = self.body(source, start)
        return parsed and (parsed[0], [self.build(source, start, *parsed[1])])


class Switch(Element):
    """Reads `key`, which gives one token, and then the branch for that token."""

    def __init__(self, key: Terminal, branches: Mapping[Any, ParserElement]) -> None:
        super().__init__()
        self.key = key
        self.branches = {token: reader(branch) for token, branch in branches.items()}

    def read(self, source: QueryText, at: int) -> Parsed | None:
        if not (key := self.key.read(source, at)):
            return None
        parsed = self.branches[key[1][0]](source, key[0])
        return parsed and (parsed[0], key[1] + parsed[1])


class Nested(Element):
    """`body` between a pair of marks such as `()`. It counts as `levels` of nesting, on the way in."""

    def __init__(self, marks: str, body: ParserElement, before_closing: str = "", levels: int = 1) -> None:
        super().__init__()
        self.levels = levels
        self.opening, self.closing = marks[0], marks[1]
        self.body = reader(body)
        self.awaited = f"{before_closing} or {self.closing}" if before_closing else self.closing

    def read(self, source: QueryText, at: int) -> Parsed | None:
        start = source.skip_space(at)
        if not source.startswith(self.opening, start):
            return None
        source.depth += self.levels
        source.brackets += self.opening == "["
        if source.depth > MAX_DEPTH:
            raise QueryError(f"the query is nested more than {MAX_DEPTH} deep", start + 1)
        if source.depth > _SHALLOW:
            _make_room()
        at, tokens = self.body(source, start + 1) or (start + 1, [])
        source.depth -= self.levels
        source.brackets -= self.opening == "["
        end = source.skip_space(at)
        if not source.startswith(self.closing, end):
            raise source.expected(f"{self.awaited} to close the {self.opening} at column {start + 1}", end)
        return end + 1, tokens


def _make_room() -> None:
    """A level of nesting takes dozens of frames, and a query, its INCLUDES and a /regex/ in that each nest.

    So Python's recursion limit is raised, but only by a query that comes close to it.
    """
    limit = sys.getrecursionlimit()
    with suppress(ValueError):  # the stack is not that deep
        sys._getframe(limit - _SPARE_FRAMES)
        sys.setrecursionlimit(max(limit, _MOST_FRAMES))


def need(element: ParserElement, what: str) -> First:
    return First(element, what=what)


def maybe(element: ParserElement) -> First:
    return First(element, Terminal(""))


def here() -> Terminal:
    """Reads nothing, and gives its place."""
    return Terminal("", lambda match: match.start())


def whole(element: ParserElement, before_end: str) -> Callable[[QueryText], Any]:
    """A function that reads all of a source as `element`, and returns its token."""
    grammar = (element + need(Terminal(r"\Z"), f"{before_end} or the end")).streamline()
    return lambda source: grammar._parse(source, 0)[1][0]


def matched(match: re.Match[str]) -> str:
    return match[0]
