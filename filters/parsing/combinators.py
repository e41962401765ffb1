"""The pyparsing elements that the grammars are built from, and the function that runs a grammar.

The grammars never backtrack, so parsing takes linear time, and the first thing that is missing is the error.
All the state of a parse is in its `QueryText`, so threads can share a grammar.

An element's `read` is a generator. It calls other elements with `yield from`, except that `Nested` yields its
body to `run`, which keeps a stack of its own. So however deeply a query nests, Python's stack does not.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Generator, Mapping
from typing import Any

from pyparsing import And, Forward, MatchFirst, ParseException, ParserElement, Token

from ..errors import QueryError
from .source import MAX_DEPTH, QueryText

Parsed = tuple[int, list[Any]]  # the offset after what was read, and its tokens
Reading = Generator["Reading", Parsed | None, Parsed | None]  # returns None if the text does not fit
Read = Callable[[QueryText, int], Reading]


class GrammarElement(Token):
    """A pyparsing element that other such elements call directly, which saves an exception for each miss."""

    def parseImpl(self, instring: Any, loc: int, do_actions: bool = True) -> Parsed:  # noqa: N802
        if parsed := run(self.read(instring, loc)):
            return parsed
        raise ParseException(instring, loc, "")

    @abstractmethod
    def read(self, source: QueryText, at: int) -> Reading: ...


def run(reading: Reading) -> Parsed | None:
    """Runs a reading to its end, and so each nested one that it yields."""
    stack, parsed = [reading], None
    while stack:
        try:
            stack.append(stack[-1].send(parsed))
            parsed = None
        except StopIteration as finished:
            stack.pop()
            parsed = finished.value
    return parsed


def reader(element: ParserElement) -> Read:
    """Returns the function that reads any pyparsing element at an offset.

    `a + b` and `Forward` are followed directly. That keeps them off Python's stack, and avoids pyparsing's
    packrat cache and its lock, which any other library in the process may have turned on.
    """
    if isinstance(element, GrammarElement):
        return element.read
    if isinstance(element, Forward):
        return lambda source, at: reader(element.expr)(source, at)
    if isinstance(element.streamline(), And) and not element.parseAction:
        return _sequence_reader([reader(part) for part in element.recurse()])
    return _pyparsing_reader(element)


def _sequence_reader(parts: list[Read]) -> Read:
    def read(source: QueryText, at: int) -> Reading:
        tokens: list[Any] = []
        for part in parts:
            if not (parsed := (yield from part(source, at))):
                return None
            at = parsed[0]
            tokens += parsed[1]
        return at, tokens

    return read


def _pyparsing_reader(element: ParserElement) -> Read:
    parent = MatchFirst([element])  # it is an element's parent that skips white space and runs its actions

    def read(source: QueryText, at: int) -> Reading:
        try:
            end, tokens = parent.parseImpl(source, at)
        except ParseException:
            return None
        return end, list(tokens)
        yield

    return read


class Terminal(GrammarElement):
    """Reads a regular expression, after any white space. Its token is `make(match)`, if `make` is given."""

    def __init__(self, pattern: str, make: Callable[[re.Match[str]], object] | None = None) -> None:
        super().__init__()
        self.pattern = re.compile(pattern, re.DOTALL)
        self.make = make

    def read(self, source: QueryText, at: int) -> Reading:
        match = self.pattern.match(source, source.skip_space(at))
        return match and (match.end(), [self.make(match)] if self.make else [])
        yield  # makes this a generator


class First(GrammarElement):
    """Reads the first choice that fits. If none does and `what` describes them, that is a QueryError."""

    def __init__(self, *choices: ParserElement, what: str | None = None) -> None:
        super().__init__()
        self.choices = [reader(choice) for choice in choices]
        self.what = what

    def read(self, source: QueryText, at: int) -> Reading:
        for choice in self.choices:
            if parsed := (yield from choice(source, at)):
                return parsed
        if self.what:
            raise source.expected(self.what, at)
        return None


class Separated(GrammarElement):
    """Reads `item separator item ...`. If `later` is given, it reads the items after the first."""

    def __init__(
        self, item: ParserElement, separator: ParserElement, later: ParserElement | None = None
    ) -> None:
        super().__init__()
        self.first, self.separator, self.later = reader(item), reader(separator), reader(later or item)

    def read(self, source: QueryText, at: int) -> Reading:
        if not (parsed := (yield from self.first(source, at))):
            return None
        at, tokens = parsed
        while (mark := (yield from self.separator(source, at))) and (
            parsed := (yield from self.later(source, mark[0]))
        ):
            at = parsed[0]
            tokens += mark[1] + parsed[1]
        return at, tokens


class Rule(GrammarElement):
    """Reads `body`, and replaces its tokens with the one result of `build(source, start, *tokens)`."""

    def __init__(self, body: ParserElement, build: Callable[..., object]) -> None:
        super().__init__()
        self.body = reader(body)
        self.build = build

    def read(self, source: QueryText, at: int) -> Reading:
        start = source.skip_space(at)
        parsed = yield from self.body(source, start)
        return parsed and (parsed[0], [self.build(source, start, *parsed[1])])


class Switch(GrammarElement):
    """Reads `key`, which gives one token, and then the branch for that token."""

    def __init__(self, key: Terminal, branches: Mapping[Any, ParserElement]) -> None:
        super().__init__()
        self.key = key
        self.branches = {token: reader(branch) for token, branch in branches.items()}

    def read(self, source: QueryText, at: int) -> Reading:
        if not (key := (yield from self.key.read(source, at))):
            return None
        parsed = yield from self.branches[key[1][0]](source, key[0])
        return parsed and (parsed[0], key[1] + parsed[1])


class Nested(GrammarElement):
    """Reads `body` between a pair of marks such as `()`, which count as `levels` of nesting."""

    def __init__(self, marks: str, body: ParserElement, before_closing: str = "", levels: int = 1) -> None:
        super().__init__()
        self.levels = levels
        self.opening, self.closing = marks[0], marks[1]
        self.body = reader(body)
        self.awaited = f"{before_closing} or {self.closing}" if before_closing else self.closing

    def read(self, source: QueryText, at: int) -> Reading:
        start = source.skip_space(at)
        if not source.startswith(self.opening, start):
            return None
        source.depth += self.levels
        source.brackets += self.opening == "["
        if source.depth > MAX_DEPTH:
            raise QueryError(f"the query is nested more than {MAX_DEPTH} deep", start + 1)
        at, tokens = (yield self.body(source, start + 1)) or (start + 1, [])
        source.depth -= self.levels
        source.brackets -= self.opening == "["
        end = source.skip_space(at)
        if not source.startswith(self.closing, end):
            raise source.expected(f"{self.awaited} to close the {self.opening} at column {start + 1}", end)
        return end + 1, tokens


def need(element: ParserElement, what: str) -> First:
    return First(element, what=what)


def maybe(element: ParserElement) -> First:
    return First(element, Terminal(""))


def here() -> Terminal:
    """Returns an element that reads nothing, and whose token is its offset."""
    return Terminal("", lambda match: match.start())


def matched(match: re.Match[str]) -> str:
    return match[0]


def whole(element: ParserElement, before_end: str) -> Callable[[QueryText], Any]:
    """Returns a function that reads a whole text as `element`, and returns its token or raises QueryError."""
    read = reader(element + need(Terminal(r"\Z"), f"{before_end} or the end"))
    return lambda source: run(read(source, 0))[1][0]  # type: ignore[index]
