"""Compares words without their accents, and by their stems."""

import unicodedata
from functools import cache, lru_cache
from threading import Lock
from typing import Any

from msgspec import Struct

from ..errors import QueryError, abridge
from ..lazy_patterns import lazy_pattern

PLAIN = "plain"

# Marks that a writer may leave out: those on Latin and Greek letters, and the vowel points of Hebrew and
# Arabic. In other scripts a mark makes a different letter.
_ACCENTS = lazy_pattern(
    "(?<=[a-z\xdf-\u02af\u0370-\u03ff])[\u0300-\u036f]+|(?<=\u0435)\u0308|(?<=[\u0400-\u04ff])\u0301"
    "|[\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u0652\u0670]+"
)
_UNDECOMPOSED = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "œ": "oe", "ς": "σ"})


class Analysis(Struct, frozen=True, gc=False, cache_hash=True):
    """A way to turn a lower-case word into the form that is compared. That form never has accents.

    A stemmer needs a word's accents to find its ending, but gives another stem if they were not typed. So a
    language has two analyses, and words are alike if they are under either.
    """

    language: str
    stems_first: bool = False

    def __call__(self, word: str) -> str:
        return _analysed(self, word)


UNACCENTED = Analysis(PLAIN)
ANALYSES: list[Analysis] = [UNACCENTED]  # those that have been used in this process
_numbering = Lock()


def known_language(name: str, column: int = 1) -> str:
    """Returns a language's name in lower case, or raises QueryError."""
    import Stemmer

    languages: list[str] = [PLAIN, *Stemmer.algorithms()]
    if name.lower() not in languages:
        raise QueryError(
            f"expected a language, found {abridge(name)}; write one of {', '.join(languages)}", column
        )
    return name.lower()


def analyses_of(language: str) -> tuple[Analysis, ...]:
    return (UNACCENTED,) if language == PLAIN else (Analysis(language, True), Analysis(language))


@cache
def number_of(analysis: Analysis) -> int:
    """Returns an analysis' place in ANALYSES, from 1, by which the index knows it."""
    with _numbering:
        if analysis not in ANALYSES:
            ANALYSES.append(analysis)
        return ANALYSES.index(analysis) + 1


def without_accents(text: str) -> str:
    if text.isascii():
        return text
    bare = _ACCENTS.sub("", unicodedata.normalize("NFD", text))
    return unicodedata.normalize("NFC", bare).translate(_UNDECOMPOSED)


@lru_cache(maxsize=1 << 16)
def _analysed(analysis: Analysis, word: str) -> str:
    if analysis.language != PLAIN:
        stemmed = word if analysis.stems_first else without_accents(word)
        word = _stemmer(analysis.language).stemWord(stemmed) or stemmed
    return without_accents(word)


@cache
def _stemmer(language: str) -> Any:
    import Stemmer

    return Stemmer.Stemmer(language, 0)  # without a cache it keeps no state, and it never releases the GIL
