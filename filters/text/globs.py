"""LIKE patterns and wildcard terms, matched in time linear in the text."""

import re
from collections.abc import Callable, Mapping
from functools import cache


def pieces_of(pattern: str, wildcards: str, stand_ins: Mapping[str, str] = {}) -> list[str]:
    """What lies before, between and after these wildcards, without the backslashes that escape.

    `stand_ins` gives what to put for other wildcards, which stay inside the pieces.
    """
    pieces: list[list[str]] = [[]]
    for token in re.findall(r"\\?.", pattern, re.DOTALL):
        if len(token) == 1 and token in wildcards:
            pieces.append([])
        else:
            pieces[-1].append(stand_ins.get(token, token[-1]))
    return ["".join(piece) for piece in pieces]


def glob_matcher(pattern: str, many: str, one: str) -> Callable[[str], bool]:
    """Matches a whole text. `many` and `one` are the wildcards, and a backslash escapes."""
    pieces: list[list[str | None]] = [[]]  # what lies between the `many`; None is any character
    for token in re.findall(r"\\?.", pattern, re.DOTALL):
        if token == many:
            pieces.append([])
        else:
            pieces[-1].append(None if token == one else token[-1])
    if len(pieces) == 1:
        return lambda text: len(text) == len(pieces[0]) and _fits(pieces[0], text)
    head, tail = pieces[0], pieces[-1]
    finders = [_finder(piece) for piece in pieces[1:-1] if piece]
    shortest = sum(map(len, pieces))

    def matches(text: str) -> bool:
        at, end = len(head), len(text) - len(tail)
        if len(text) < shortest or not (_fits(head, text) and _fits(tail, text[end:])):
            return False
        # The leftmost place for each piece leaves most room for the rest, so none is ever tried again.
        return all((at := find(text, at, end)) >= 0 for find in finders)

    return matches


def _fits(piece: list[str | None], text: str) -> bool:
    return not piece or all(
        wanted is None or wanted == found for wanted, found in zip(piece, text, strict=False)
    )


def _finder(piece: list[str | None]) -> Callable[[str, int, int], int]:
    """Gives the end of the piece's first occurrence between two places, or -1."""
    if None not in piece:
        part = "".join(filter(None, piece))
        return lambda text, start, end: at + len(part) if (at := text.find(part, start, end)) >= 0 else -1
    # With no repetition there is nothing to backtrack into.
    compiled = cache(
        lambda: re.compile("".join(re.escape(each) if each else "." for each in piece), re.DOTALL)
    )
    return lambda text, start, end: match.end() if (match := compiled().search(text, start, end)) else -1
