"""Matches globs and regular expressions in time linear in the text.

A glob is a LIKE pattern or a wildcard term. Regular expressions go to RE2, which may be slow to compile them.
"""

import re
from collections.abc import Callable
from functools import cache
from typing import Any

from ..errors import QueryError
from ..lazy_patterns import lazy_pattern
from ..parsing.source import MAX_WEIGHT, TOO_HEAVY

ANY_CHARACTER = "\udcff"  # a lone surrogate, which no query can hold; it encodes to the byte 0xFF

_TOKEN = lazy_pattern(
    r"""(?P<quoted> \\Q .*? (?:\\E|\Z) )
      | (?P<set> \\[pPx]\{[^}]{0,40}+\} | \\[pP]. | \\[dDsSwW] | \.
          | \[ \^?+ \]?+ (?>(?:\[:\^?[a-z]{1,9}:\]|\\.|[^\]])*) \]? )
      | (?P<open> \(\?? ) | (?P<close> \) ) | (?P<choice> [?*+] )
      | \{ (?P<least>[0-9]{1,4}) (?: , (?P<most>[0-9]{0,4}) )? \}
      | \\?. """,
    re.VERBOSE | re.DOTALL,
)
_SET_WEIGHT = 8
_CHOICE_WEIGHT = 20  # RE2 takes quadratic time over a long run of optional parts
_PROPERTY_WEIGHT = 1200  # \pL is hundreds of ranges


def pieces_of(pattern: str, wildcards: str, one: str = "") -> list[str]:
    """Splits a glob at these wildcards, and removes the backslashes that escape.

    The wildcard `one` stays inside the pieces, as ANY_CHARACTER.
    """
    pieces: list[list[str]] = [[]]
    for token in re.findall(r"\\?.", pattern, re.DOTALL):
        if len(token) == 1 and token in wildcards:
            pieces.append([])
        else:
            pieces[-1].append(ANY_CHARACTER if token == one else token[-1])
    return ["".join(piece) for piece in pieces]


def glob_matcher(pattern: str, many: str, one: str) -> Callable[[str], bool]:
    """Returns a test of a whole text. `many` and `one` are the wildcards, and a backslash escapes."""
    pieces = pieces_of(pattern, many, one)
    if len(pieces) == 1:
        return lambda text: len(text) == len(pieces[0]) and _fits(pieces[0], text)
    head, tail = pieces[0], pieces[-1]
    finders = [_finder(piece) for piece in pieces[1:-1] if piece]
    shortest = sum(map(len, pieces))

    def matches(text: str) -> bool:
        at, end = len(head), len(text) - len(tail)
        if len(text) < shortest or not (_fits(head, text) and _fits(tail, text[end:])):
            return False
        # The leftmost occurrence of each piece leaves most room for the rest, so none is ever tried again.
        return all((at := find(text, at, end)) >= 0 for find in finders)

    return matches


def _fits(piece: str, text: str) -> bool:
    if ANY_CHARACTER not in piece:
        return text.startswith(piece)
    return all(wanted in (found, ANY_CHARACTER) for wanted, found in zip(piece, text, strict=False))


def _finder(piece: str) -> Callable[[str, int, int], int]:
    """Returns a function that finds the end of the piece's first occurrence between two offsets, or -1."""
    if ANY_CHARACTER not in piece:
        return lambda text, start, end: at + len(piece) if (at := text.find(piece, start, end)) >= 0 else -1
    # With no repetition there is nothing to backtrack into.
    compiled = cache(lambda: re.compile(re.escape(piece).replace(ANY_CHARACTER, "."), re.DOTALL))
    return lambda text, start, end: match.end() if (match := compiled().search(text, start, end)) else -1


def weigh(pattern: str) -> int:
    """Estimates what a pattern costs RE2 to compile, if a letter is 1. A count multiplies what it repeats."""
    groups, last = [0], 0
    for token in _TOKEN.finditer(pattern):
        if token["open"]:
            groups.append(0)
            last = 0
        elif token["close"] and len(groups) > 1:
            last = groups.pop()
            groups[-1] += last
        elif token["least"] or token["choice"]:
            least = int(token["least"] or 0)
            most = max(int(token["most"] or 0), least, 1)
            added = min(last * (most - 1) + _CHOICE_WEIGHT * (most - least), MAX_WEIGHT + 1)
            groups[-1] += added
            last += added
        else:
            last = len(token[0])
            if token["set"]:
                last += _SET_WEIGHT + _PROPERTY_WEIGHT * token[0].lower().count(r"\p")
            groups[-1] += last
    return sum(groups)


def re2_options(memory: int | None = None) -> Any:
    import re2

    options = re2.Options()
    options.log_errors = False
    options.never_capture = True
    options.max_mem = memory or options.max_mem
    return options


class LazySearch:
    """A valid pattern that is compiled when it is first used. Most never are, and each takes kilobytes."""

    __slots__ = ("_search", "pattern")

    def __init__(self, pattern: bytes) -> None:
        self.pattern = pattern
        self._search: Callable[[bytes], object] | None = None

    def search(self, text: bytes) -> bool:
        if self._search is None:
            self._search = compile_re2(self.pattern.decode()).search
        return self._search(text) is not None


def compile_re2(pattern: str) -> Any:
    """Compiles a pattern for UTF-8 bytes, or raises QueryError with a column in the pattern."""
    import re2

    if weigh(pattern) > MAX_WEIGHT:
        raise QueryError(TOO_HEAVY)
    try:
        return re2.compile(pattern.encode(), re2_options())
    except re2.error as error:
        reason, _, part = error.args[0].decode(errors="replace").partition(": ")
        column = max(pattern.find(part), 0) + 1
        if reason == "invalid perl operator" or re.fullmatch(r"\\\d", part):
            reason += "; RE2 has no look-around and no back-references"
        raise QueryError(f"expected a regular expression: {reason}", column) from None
