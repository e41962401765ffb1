"""Made-up prose, and posts of it."""

import random
from functools import cache
from itertools import accumulate

COMMON = ("the", "of", "and", "to", "in", "is", "that", "it", "for", "was", "with", "on")
SOUGHT = ("garlic", "question", "afternoon", "freezing")  # the text paper's; no made-up word holds one


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    """Returns made-up words, and cumulative weights that follow Zipf's law."""
    chance = random.Random(0)
    syllables = [
        start + vowel + end for start in "bdhklmprstvw" for vowel in "aeiou" for end in ("", "n", "r")
    ]
    words = [*COMMON, *("".join(chance.choices(syllables, k=chance.randint(1, 3))) for _ in range(20_000))]
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


def prose(chance: random.Random, length: int) -> str:
    """Returns sentences, cut at that many characters."""
    words, weights = _vocabulary()
    text = ""
    while len(text) < length:
        first, second = (" ".join(chance.choices(words, cum_weights=weights, k=k)) for k in (5, 8))
        text += f"{first.capitalize()}, {second}. "
    return text[:length]


def posts(matching: float) -> list[bytes]:
    """Returns 500 posts of about 2 KB.

    The share `matching` has the sought words, with garlic near the end.
    """
    chance, made = random.Random(1), []
    for number in range(500):
        last, first, second, third = SOUGHT if chance.random() < matching else COMMON[:4]
        body = " ".join(f"{prose(chance, 450)} {word}" for word in (first, second, third, last))
        made.append(
            f'<post id="{number}"><subject>{prose(chance, 30)} {first}</subject>'
            f"<body>{body} {prose(chance, 20)}</body></post>".encode()
        )
    return made
