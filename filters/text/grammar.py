"""The grammar of Lucene's classic query syntax. A clause without words, such as `...`, becomes None."""

import re
import struct
from collections.abc import Callable
from functools import cache
from typing import Any

from pyparsing import Forward

from ..errors import QueryError, abridge
from ..parsing.combinators import First, Nested, Rule, Separated, Terminal, matched, maybe, need, whole
from ..parsing.source import QueryText
from .lucene_regex import compile_regex
from .search import Everything, Fuzzy, Group, Phrase, Range, Regex, Term, TextQuery, Wildcard
from .words import lower, split_words

_BLANK = r" \t\n\r\u3000"
_SPACE = re.compile(f"[{_BLANK}]*")
_CHARACTER = rf'(?:[^{_BLANK}!():^\[\]"{{}}~*?\\/]|\\.)'
_WORD_END = rf"(?!{_CHARACTER}|[*?])"
_CONJUNCTION = rf"(?:AND|&&|OR|\|\|){_WORD_END}"
_MODIFIER = rf"[+!-](?![{_BLANK}])|NOT{_WORD_END}"
# A sign before a space is no modifier, but a term without words.
_TERM = rf"(?!{_CONJUNCTION}|NOT{_WORD_END}|[+-])(?>(?:{_CHARACTER}|[*?])+)|[+!-](?=[{_BLANK}])"
_PHRASE = r'"(?>(?:[^"\\]+|\\.)*)"'
_REGEX = r"/(?:\\/|[^/])*/"
_BOUND = r'"(?:\\"|[^"])+"(?![^ \]}])|[^ \]}]++'
_FLOAT = re.compile(r"([+-]?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:[eE][+-]?[0-9]++)?)[fFdD]?")
_MAX_EDITS = 2
_CHARACTER_WEIGHT = 50  # a /regex/ is parsed here, in Python, before RE2 sees it
_HINTS = {
    '"': "this phrase is never closed",
    "/": "a slash starts a regular expression; write \\/ for the character",
    ":": "write \\: for the character",
    "\\": "write \\\\ for the character",
}


class SearchText(QueryText):
    def skip_space(self, at: int) -> int:
        return _SPACE.match(self, at).end()  # type: ignore[union-attr]

    def hint(self, at: int) -> str | None:
        return _HINTS.get(self[at : at + 1])


@cache
def grammar() -> Callable[[QueryText], TextQuery]:
    boost = Terminal(r"\^") + need(Terminal(r"(?<=\^)[0-9]++(?:\.[0-9]++)?"), "a number after ^")
    tilde = Terminal(f"~{_CHARACTER}*", lambda match: match)
    suffixes = maybe(First(boost + maybe(tilde), tilde + maybe(boost)))
    bound = need(Terminal(_BOUND, _bound), "an end of the range")
    to = need(Terminal(r"TO(?![^ \]}])"), "TO")
    bounds = bound + to + bound + need(Terminal(r"[\]}]", matched), "] or }") + maybe(boost)

    clauses = Forward()
    clause = First(
        Rule(Terminal(rf"\*[{_BLANK}]*+:[{_BLANK}]*+\*{_WORD_END}") + suffixes, lambda *_: Everything()),
        Rule(Terminal(_TERM, matched) + First(Terminal(":", _refuse_field), suffixes), _term),
        Rule(Terminal(_PHRASE, matched) + suffixes, _phrase),
        Rule(Terminal(_REGEX, matched) + suffixes, _regex),
        Rule(Terminal(r"[\[{]", matched) + bounds, _range),
        Nested("()", clauses) + maybe(boost),
        what="a word, a phrase or a group",
    )
    modified = First(Terminal(_MODIFIER, matched) + clause, clause)
    clauses <<= Rule(
        Separated(modified, First(Terminal(_CONJUNCTION, matched), Terminal(r"(?=[^)])"))), _group
    )
    return whole(Rule(clauses, lambda source, at, query: query or Group()), "another word")


def _refuse_field(colon: re.Match[str]) -> None:
    reason = "expected no field: inside INCLUDES; write `field INCLUDES 'term'`, or \\: for the character"
    raise QueryError(reason, colon.start() + 1)


def _group(source: QueryText, at: int, *tokens: Any) -> TextQuery | None:
    """Builds a group. There is no precedence: AND makes both neighbours required, and OR changes nothing."""
    clauses: list[tuple[str, TextQuery]] = []
    sign = ""
    for token in tokens:
        if token in ("AND", "&&"):
            sign = "+"
            if clauses and clauses[-1][0] != "-":
                clauses[-1] = ("+", clauses[-1][1])
        elif isinstance(token, str):
            sign = {"+": "+", "-": "-", "!": "-", "NOT": "-"}.get(token, "")
        else:
            if token is not None:
                clauses.append((sign, token))
            sign = ""
    required, optional, excluded = (
        tuple(q for each, q in clauses if each == wanted) for wanted in ("+", "", "-")
    )
    if excluded and not (required or optional):
        reason = "expected something to find, as exclusions alone never match; write NOT INCLUDES, or add *:*"
        raise QueryError(reason, at + 1)
    if len(clauses) > 1:
        return Group(required, optional, excluded)
    return clauses[0][1] if clauses else None


def _term(source: QueryText, at: int, typed: str, tilde: re.Match[str] | None = None) -> TextQuery | None:
    wildcards = [token for token in re.findall(r"\\?.", typed, re.DOTALL) if token in ("*", "?")]
    if wildcards == ["*"] and re.fullmatch(rf"(?>{_CHARACTER}*)\*", typed, re.DOTALL):
        return Wildcard(re.sub(r"[\\*?]", r"\\\g<0>", lower(_unescape(typed[:-1], at))) + "*")
    text = _unescape(typed, at)
    if wildcards:
        return Wildcard(lower(typed))
    if tilde:
        distance = _distance(tilde, len(text))
        return Fuzzy(lower(text), distance) if distance else Term(lower(text))
    terms = tuple(map(Term, split_words(text)))
    return Group(optional=terms) if len(terms) > 1 else next(iter(terms), None)


def _phrase(source: QueryText, at: int, typed: str, tilde: re.Match[str] | None = None) -> TextQuery | None:
    words = split_words(_unescape(typed[1:-1], at + 1))
    if len(words) < 2:
        return Term(words[0]) if words else None
    slop = int(_amount(tilde, default=0)) if tilde else 0
    if tilde and slop < 0:
        raise QueryError("expected a distance of 0 or more after ~", tilde.start() + 2)
    return Phrase(tuple(words), slop)


def _regex(source: QueryText, at: int, typed: str, tilde: re.Match[str] | None = None) -> TextQuery:
    pattern = lower(typed[1:-1])
    source.weigh(_CHARACTER_WEIGHT * len(pattern), at + 1)
    try:
        source.weigh(compile_regex(pattern).weight)
    except QueryError as error:
        raise QueryError(error.reason, at + 1 + error.column) from None
    return Regex(pattern)


def _range(
    source: QueryText, at: int, opening: str, low: str | None, high: str | None, closing: str
) -> TextQuery:
    return Range(low, high, opening == "[", closing == "]")


def _bound(match: re.Match[str]) -> str | None:
    typed = match[0]
    quoted = len(typed) > 2 and typed[0] == typed[-1] == '"'
    return (
        None if typed == "*" else lower(_unescape(typed[1:-1] if quoted else typed, match.start() + quoted))
    )


def _distance(tilde: re.Match[str], length: int) -> int:
    """Reads the edits allowed. A whole number counts them, and a fraction says how much must stay."""
    amount = _amount(tilde, default=_MAX_EDITS)
    if amount < 0 or (amount > 1 and not amount.is_integer()):
        reason = f"expected a number of edits or a fraction below 1 after ~, found {abridge(tilde[0][1:])}"
        raise QueryError(reason, tilde.start() + 2)
    return min(_MAX_EDITS, int((1 - amount) * length if 0 < amount < 1 else amount))


def _amount(tilde: re.Match[str], default: int) -> float:
    """Reads the number after `~` in single precision, as Lucene does. That can decide an edit."""
    number = _FLOAT.fullmatch(tilde[0], 1)
    amount = max(-1e9, min(float(number[1] if number else default), 1e9))
    return float(struct.unpack("f", struct.pack("f", amount))[0])


def _unescape(typed: str, at: int) -> str:
    def character(match: re.Match[str]) -> str:
        if match[1] in ("u", ""):
            what = "four hexadecimal digits after \\u" if match[1] else "a character after \\"
            raise QueryError(f"expected {what}", at + match.start() + 1)
        return chr(int(match[1][1:], 16)) if len(match[1]) > 1 else match[1]

    if "\\" not in typed:
        return typed
    units = re.sub(r"\\(u[0-9a-fA-F]{4}|.?)", character, typed, flags=re.DOTALL)
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
