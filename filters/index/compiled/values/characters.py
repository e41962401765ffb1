"""What compiled code needs to know of a character. It asks once for each, when it first meets it.

A character's part in words is found by trying it on `split_words`, so Unicode's rules are written only there.
"""

import unicodedata
from functools import cache

from ....text import split_words
from ....text.words import lower

# One of each Role in words.pyx, in its order.
_EXAMPLES = " ", "\u0301", "·", "\u066c", "'", "東", "ア", "_", "a", "1"
_TRIAL = "? ?? a?a 1?1 ?.a ?,1 ?_? ?ア a?' ❤?❤ ?\ufe0f\ufe0f"


def is_stable(character: str) -> bool:
    """Says whether text made only of such characters is in NFC, as none joins the one before it."""
    return (
        unicodedata.category(character)[0] != "M"
        and unicodedata.is_normalized("NFC", character)
        and not "\u1160" <= character <= "\u11ff"  # Hangul vowels and final consonants
        and not "\U00016d63" <= character <= "\U00016d6a"  # Kirat Rai vowels
    )


def role_of(character: str) -> tuple[int, int] | None:
    """Returns a character's Role and the code of its lower case, or None if it is unlike all examples."""
    small = lower(character)
    if len(small) != 1 or len(small.encode()) != len(character.encode()):
        return None
    role = _roles().get(_behaviour(small))
    return None if role is None else (role, ord(small))


def _behaviour(character: str) -> tuple[int, ...]:
    """Returns where the words of the trial text start and end, with this character for each "?"."""
    text, edges = _TRIAL.replace("?", character), [0]
    for word in split_words(text):
        start = text.index(word, edges[-1])
        edges += start, start + len(word)
    return tuple(edges)


@cache
def _roles() -> dict[tuple[int, ...], int]:
    return {_behaviour(example): role for role, example in enumerate(_EXAMPLES)}
