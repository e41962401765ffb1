"""Two ways to ignore letter case. Each turns one character into one, whatever stands beside it."""

from functools import lru_cache

from .words import lower


def fold(text: str) -> str:
    """Folds letter case as ILIKE does."""
    return lower(text).replace("ς", "σ")  # Greek has two small sigmas for one capital


def fold_widely(text: str) -> str:
    """Folds together whatever `fold` or RE2's `(?i)` does, such as s and ſ, so that one key serves both."""
    return text.lower() if text.isascii() else "".join(map(_through_capital, fold(text)))


@lru_cache(maxsize=4096)
def _through_capital(small: str) -> str:
    return fold(capital) if len(capital := small.upper()) == 1 else small
