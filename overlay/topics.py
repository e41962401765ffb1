"""The names of topics, and globs over them: `*` is any run of characters, and `?` is any one."""

import re
from collections.abc import Callable
from functools import lru_cache

_NAME = re.compile(r"[\w.-]{1,255}")
_GLOB = re.compile(r"[\w.*?-]{1,255}")

Likeness = Callable[[str, str], bool]


def is_topic(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_glob(text: str) -> bool:
    return _GLOB.fullmatch(text) is not None


def is_pattern(glob: str) -> bool:
    return "*" in glob or "?" in glob


def topic_matches(glob: str, topic: str) -> bool:
    return glob_covers(glob, topic)


def glob_covers(wide: str, narrow: str) -> bool:
    """True only if `wide` matches every name that `narrow` does."""
    return wide in ("*", narrow) or (is_pattern(wide) and _spells(wide, narrow, _stands_for))


def globs_overlap(a: str, b: str) -> bool:
    """Whether some name matches both."""
    if "*" not in b:
        return _spells(a, b, _agree)
    if "*" not in a:
        return _spells(b, a, _agree)
    # Each side's stars absorb all that the other has between its own, which leaves the two ends.
    first, other_first = a.partition("*")[0], b.partition("*")[0]
    last, other_last = a.rpartition("*")[2], b.rpartition("*")[2]
    return all(map(_agree, first, other_first)) and all(map(_agree, last[::-1], other_last[::-1]))


def _stands_for(wide: str, narrow: str) -> bool:
    # Another glob's `*` may be several characters, or none, so `?` cannot stand for it.
    return wide == narrow or (wide == "?" and narrow != "*")


def _agree(a: str, b: str) -> bool:
    return a == b or "?" in (a, b)


@lru_cache(maxsize=4096)
def _spells(glob: str, name: str, alike: Likeness) -> bool:
    def fits(piece: str, start: int) -> bool:
        return all(map(alike, piece, name[start : start + len(piece)]))

    if "*" not in glob:
        return len(glob) == len(name) and fits(glob, 0)
    first, *middle, last = glob.split("*")
    start, end = len(first), len(name) - len(last)
    # The leftmost place for a piece leaves the most room for the rest, so no choice is ever taken back.
    for piece in middle:
        while start + len(piece) <= end and not fits(piece, start):
            start += 1
        start += len(piece)
    return start <= end and fits(first, 0) and fits(last, end)
