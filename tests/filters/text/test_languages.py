import pytest

from support.language import holding, refusal, verdict
from support.matching import assert_same_answers, index_of, selected

CASES = [
    ("inondation", "french", "Vigilance: INONDATIONS prévues", True),
    ("prevue", "french", "inondations prévues", True),
    ("évacuer", "french", "zone évacuée", True),
    ("evacuee", "french", "zone évacuée", True),
    ("inondation", "plain", "inondations", False),
    ("orleans AND prevu*", "plain", "prévues à Orléans", True),
    ("orléanz~1", "french", "Orleans", True),
    ("flooding*", "english", "floods", False),
    ('"river floods"', "english", "Rivers flooding", True),
    ('"river floods"~1', "english", "Rivers are flooding", True),
    ("rain -floods", "english", "rains, flooding", False),
    ("haus", "German", "Häuser", True),
    ("наводнение", "russian", "наводнения", True),
    ("мой", "plain", "мои", False),
    ("lodz", "plain", "Łódź", True),
    ("οδος", "plain", "Οδός", True),
    ("é" * 100, "french", "e" * 100, True),
]


@pytest.mark.parametrize(("search", "language", "text", "expected"), CASES)
def test_accents_are_ignored_and_stems_compared(search, language, text, expected):
    assert verdict(f"v INCLUDES '{search}' USING {language}", holding(text), sql=True) is expected


def test_the_index_keeps_the_languages_apart(backend):
    languages = ["", " USING plain", " USING french", " USING english", " USING russian"]
    queries = [f"v INCLUDES '{search}'{language}" for search, *_ in CASES for language in languages]
    assert_same_answers(queries, [holding(text) for _, _, text, _ in CASES] * 2)


def test_only_queries_with_a_stem_of_the_value_are_verified(backend):
    index = index_of(*(f"v INCLUDES 'w{n}flooding' USING english" for n in range(100)))
    assert (selected(index, [b"<v>w7floods</v>"]), index.candidates) == ({7: [0]}, 1)


def test_an_unknown_language_is_an_error_that_lists_the_known_ones():
    error = refusal("v INCLUDES 'x' USING klingon")
    assert (error.column, "french" in error.reason) == (22, True)
