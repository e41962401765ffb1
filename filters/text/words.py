"""Splits text into lower-case words as Lucene's StandardAnalyzer does, by Unicode's word boundaries.

ASCII text, which is most text, has a small pattern of its own that needs no Unicode tables.
"""

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

MAX_WORD_LENGTH = 255  # in UTF-16 units, as Java counts

# Before Python 3.11.5, a possessive group ends at the wrong offset unless its last choice is `(?!)`.
_ASCII_WORD = re.compile(r"\w++(?:(?:(?<=[a-z])[:.'](?=[a-z])|(?<=\d)[,;.'](?=\d))\w++|(?!))*+", re.ASCII)

_MARK = r"[\p{WB=Format}\p{WB=Extend}\p{WB=ZWJ}--\p{Emoji_Modifier}]"
# Lucene's tables are those of Unicode 9 and Emoji 11. These characters have changed sides since.
_LATER_LETTERS = r"\xb8\u02c2-\u02c5\u02d2-\u02d7\u02de\u02df\u02e5-\u02eb\u02ed\u055a-\u055e\u058a"
_FORMER_PICTURES = (
    r"\u2388\u2600-\u2605\u2607-\u2612\u2614-\u2685\u2690-\u2705\u2708-\u2712\u2763-\u2767"
    r"\U0001f000-\U0001f0ff\U0001f300-\U0001f53d\U0001f546-\U0001f64f\U0001f680-\U0001f6ff"
)
_LETTER = rf"[\p{{WB=ALetter}}\p{{WB=Hebrew_Letter}}--[{_LATER_LETTERS}]]"
_HEBREW = r"\p{WB=Hebrew_Letter}"
_DIGIT = r"\p{WB=Numeric}"
_JOINER = rf"(?:\p{{WB=ExtendNumLet}}{_MARK}*+)"
_RUN = rf"""(?: (?:\p{{WB=Katakana}} {_MARK}*+)++
    | (?: {_LETTER}++ {_MARK}*+
          (?: [\p{{WB=MidLetter}}\p{{WB=MidNumLet}}'] {_MARK}*+ (?={_LETTER})
            | (?=['"]) (?<={_HEBREW} {_MARK}*) (?: ' {_MARK}*+ | " {_MARK}*+ (?={_HEBREW}) ) )?+
        | {_DIGIT}++ {_MARK}*+ (?: [\p{{WB=MidNum}}\p{{WB=MidNumLet}}'] {_MARK}*+ (?={_DIGIT}) )?+
      )++ )"""
_EMOJI_MARKS = rf"[{_MARK}--[\ufe0e\ufe0f]]*+"
_PICTURE = rf"[\p{{Extended_Pictographic}}{_FORMER_PICTURES}--\p{{Emoji_Modifier}}]"
_EMOJI = rf"""(?: (?:\p{{Emoji_Modifier_Base}} {_EMOJI_MARKS})? \p{{Emoji_Modifier}} {_EMOJI_MARKS}
    | {_PICTURE} {_EMOJI_MARKS} \ufe0f? )"""
_UNICODE_WORD = rf"""
      (?={_PICTURE} {_EMOJI_MARKS} \u200d | {_PICTURE} (?<!{_LETTER}) | \u200d++ {_PICTURE}
        | \p{{Emoji_Modifier}})
      \u200d*+ {_EMOJI} (?: [\U000e0020-\U000e007e]++ \U000e007f | (?: \u200d*+ (?<=\u200d) {_EMOJI} )*+ )
    | {_JOINER}*+ {_RUN} (?: {_JOINER}++ {_RUN} )*+ {_JOINER}*+
    | [\#*] (?: {_EMOJI_MARKS} \ufe0f \u20e3 | {_EMOJI_MARKS.removesuffix("+")} \u20e3 ) {_EMOJI_MARKS}
    | (?: \p{{WB=Regional_Indicator}} {_MARK}*+ ){{2}}
    | (?: \p{{Line_Break=Complex_Context}} {_MARK}*+ )++
    | [\p{{Script=Han}}\p{{Script=Hiragana}}] {_MARK}*+
    | (?: \p{{WB=ExtendNumLet}}++ | \u200d++ ) (*SKIP)(*FAIL)
"""


class Words(list[str]):
    """The words of one value in order, with the tables that searching them needs."""

    @cached_property
    def distinct(self) -> frozenset[str]:
        return frozenset(self)

    @cached_property
    def positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, word in enumerate(self):
            positions.setdefault(word, []).append(position)
        return positions

    def analysed(self, analysis: Callable[[str], str]) -> "Words":
        if analysis not in self._analysed:
            self._analysed[analysis] = Words(map(analysis, self))
        return self._analysed[analysis]

    @cached_property
    def _analysed(self) -> dict[Callable[[str], str], "Words"]:
        return {}


def lower(text: str) -> str:
    """Lower-cases each character on its own. `str.lower` looks at context, and makes two of a dotted I."""
    return text.replace("Σ", "σ").replace("İ", "i").lower()


def split_words(text: str) -> list[str]:
    text = lower(text)
    pattern = _ASCII_WORD if text.isascii() else _unicode_word()
    words: list[str] = pattern.findall(text)
    if words and max(map(len, words)) > MAX_WORD_LENGTH // 2:
        words = [piece for word in words for piece in _cut(word, pattern)]
    return [word for word in words if word.strip("_")] if "_" in text else words


def _cut(word: str, pattern: Any) -> Iterator[str]:
    """Cuts a long word as Lucene does: it takes the longest word in its buffer, and starts again after it."""
    start = 0
    while start < len(word):
        units = word[start : start + MAX_WORD_LENGTH].encode("utf-16-le")
        view = units[: 2 * MAX_WORD_LENGTH].decode("utf-16-le", "ignore")
        match = pattern.search(view)
        if match is None:
            start += len(view)
        elif match.start():
            start += match.start()
        else:
            yield match[0]
            start += match.end()


@cache
def _unicode_word() -> Any:
    import regex

    return regex.compile(_UNICODE_WORD, regex.VERBOSE | regex.VERSION1)
