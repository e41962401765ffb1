"""Nested elements repeat their text, but memory does not."""

import tracemalloc

import pytest

from seshat.filters import Engine
from seshat.filters.operators import contains

pytestmark = pytest.mark.usefixtures("backend")

LEVELS, TEXT = 120, "7" * 100_000
INNERMOST = f"{LEVELS - 1}{TEXT}"
MESSAGE = (
    f"<m><b>{INNERMOST}</b><c>8{TEXT}</c>"
    + "".join(f"<a>{n}" for n in range(LEVELS))
    + f"{TEXT}<br/>{'</a>' * LEVELS}</m>"
).encode()


@pytest.mark.parametrize(
    ("query", "verdict"),
    [
        ("a MATCHES '^1197'", True),
        ("a MATCHES '^x'", False),
        ("a = 'x'", False),
        ("a < 0", False),
        ("a = $b", True),
        ("a = $c", False),
        ("a = $a", True),
        ("c < $a", True),
        ("c > $a", False),
        ("b % $a", True),
        ("c % $a", False),
        ("a % $b", True),
    ],
)
def test_a_name_nested_in_itself_is_not_held_once_a_level(monkeypatch, query, verdict):
    monkeypatch.setattr(contains, "_PORTION", len(TEXT))
    engine = Engine()
    holds, fails = engine.add(query), engine.add(f"NOT ({query})")
    engine.match(b"<a>1</a>")  # imports what matching needs
    tracemalloc.start()
    try:
        assert engine.match(MESSAGE) == [holds if verdict else fails]
        assert tracemalloc.get_traced_memory()[1] < 12 * len(MESSAGE)
    finally:
        tracemalloc.stop()


def test_values_that_are_read_again_keep_their_words_apart_and_their_text_whole():
    engine = Engine()
    ids = [engine.add(query) for query in ("a INCLUDES '/fog/ AND NOT 39'", "a MATCHES '^icefog'", "a = x")]
    message = "<a>39 " * 40 + "<a>ice<b>fog</b>" + " rain" * 5000 + "</a>" * 41
    assert engine.match(message) == ids[:2]
