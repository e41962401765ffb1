"""The names of topics, and globs over them: `*` is any run of characters, and `?` is any one.

A subscription's topics are one glob, or a list of them with commas. A link carries each glob by itself.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

_NAME = re.compile(r"[\w.-]{1,255}")
_GLOB = re.compile(r"[\w.*?-]{1,255}")

MAX_CACHED_TOPICS = 10_000
MAX_GLOBS = 100  # in one list
TOPICS_EXPECTED = f"a topic's name, in which * and ? are wildcards, or up to {MAX_GLOBS} of them"

CharacterTest = Callable[[str, str], bool]


def is_topic(text: str) -> bool:
    return _NAME.fullmatch(text) is not None


def is_glob(text: str) -> bool:
    return _GLOB.fullmatch(text) is not None


def is_glob_list(text: str) -> bool:
    globs = text.split(",", MAX_GLOBS)
    return len(globs) <= MAX_GLOBS and all(map(is_glob, globs))


def glob_list(topics: str | Iterable[str]) -> str:
    """Joins globs, or lists of them, into a list that is the same for the same globs."""
    text = topics if isinstance(topics, str) else ",".join(topics)
    return ",".join(sorted(set(text.split(",")))) if "," in text else text


def is_pattern(glob: str) -> bool:
    return "*" in glob or "?" in glob


def topic_matches(glob: str, topic: str) -> bool:
    return glob_covers(glob, topic)


def glob_covers(wide: str, narrow: str) -> bool:
    """Returns True only if `wide` matches every name that `narrow` does. Either may be a list."""
    if "," in wide or "," in narrow:
        return all(any(glob_covers(each, one) for each in wide.split(",")) for one in narrow.split(","))
    return wide in ("*", narrow) or (is_pattern(wide) and _fits(wide, narrow, _stands_for))


def globs_overlap(a: str, b: str) -> bool:
    """Returns whether some name matches both."""
    if "*" not in b:
        return _fits(a, b, _agree)
    if "*" not in a:
        return _fits(b, a, _agree)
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
def _fits(glob: str, name: str, alike: CharacterTest) -> bool:
    """Returns whether the glob matches the name, with `alike` to compare two characters."""

    def fits(piece: str, start: int) -> bool:
        return all(map(alike, piece, name[start : start + len(piece)]))

    if "*" not in glob:
        return len(glob) == len(name) and fits(glob, 0)
    first, *middle, last = glob.split("*")
    start, end = len(first), len(name) - len(last)
    # The leftmost offset for a piece leaves the most room for the rest, so no choice is ever taken back.
    for piece in middle:
        while start + len(piece) <= end and not fits(piece, start):
            start += 1
        start += len(piece)
    return start <= end and fits(first, 0) and fits(last, end)


class TopicIndex:
    """A counted set of globs and lists of globs, which finds those that match a topic quickly.

    A pattern is filed under its literal beginning and end. A lookup tries each pair of their lengths in use.
    """

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._patterns: dict[tuple[int, int], dict[tuple[str, str], set[str]]] = {}
        self.known: dict[str, list[str]] = {}  # what `matching` has found since the last change
        self._lists: dict[str, set[str]] = {}  # by each of their globs
        self._listed: TopicIndex | None = None  # those globs

    def add(self, glob: str) -> None:
        self._counts[glob] += 1
        if self._counts[glob] == 1:
            self.known.clear()
            if "," in glob:
                self._add_list(glob)
            elif is_pattern(glob):
                lengths, ends = _literal_ends(glob)
                self._patterns.setdefault(lengths, {}).setdefault(ends, set()).add(glob)

    def remove(self, glob: str) -> None:
        self._counts[glob] -= 1
        if self._counts[glob]:
            return
        del self._counts[glob]
        self.known.clear()
        if "," in glob:
            self._remove_list(glob)
        elif is_pattern(glob):
            lengths, ends = _literal_ends(glob)
            self._patterns[lengths][ends].remove(glob)
            if not self._patterns[lengths][ends]:
                del self._patterns[lengths][ends]
            if not self._patterns[lengths]:
                del self._patterns[lengths]

    def matching(self, topic: str) -> list[str]:
        if (globs := self.known.get(topic)) is None:
            if len(self.known) == MAX_CACHED_TOPICS:
                self.known.clear()
            globs = self.known[topic] = [topic] if topic in self._counts else []
            for (before, after), by_ends in self._patterns.items():
                if before + after <= len(topic):
                    candidates = by_ends.get((topic[:before], topic[len(topic) - after :]), ())
                    globs += [glob for glob in candidates if topic_matches(glob, topic)]
            if self._listed:
                globs += {each for glob in self._listed.matching(topic) for each in self._lists[glob]}
        return globs

    def _add_list(self, globs: str) -> None:
        self._listed = self._listed or TopicIndex()
        for glob in set(globs.split(",")):
            self._listed.add(glob)
            self._lists.setdefault(glob, set()).add(globs)

    def _remove_list(self, globs: str) -> None:
        assert self._listed
        for glob in set(globs.split(",")):
            self._listed.remove(glob)
            self._lists[glob].remove(globs)
            if not self._lists[glob]:
                del self._lists[glob]


def _literal_ends(pattern: str) -> tuple[tuple[int, int], tuple[str, str]]:
    """Returns the lengths of the text before the first wildcard and after the last, and those two texts."""
    first, *_, last = re.split(r"[*?]", pattern)
    return (len(first), len(last)), (first, last)
