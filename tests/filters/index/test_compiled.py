"""Each meaning that compiled code has a copy of is held equal to the Python that defines it."""

from random import Random
from time import monotonic

import pytest

from seshat.filters.batch import Batch
from seshat.filters.index import MatchMeter, OverBudgetError
from seshat.filters.index.quantities import read_quantity
from seshat.filters.tree import LiteralKind
from seshat.filters.values import Value
from support.matching import assert_same_answers, index_of, selected
from support.strategies import NUMBERS, ODD_NUMBERS, TIMES

pytestmark = pytest.mark.usefixtures("compiled")

USUAL = [
    *[*NUMBERS, *ODD_NUMBERS, *TIMES, "TRUE", "false", "0xFFFFFFFFFFFFFFFF", "0.000123", "9" * 19, "1e999"],
    *["Sun, 29 Apr 2012 14:30:00 -0500", "Thu Oct 28 20:44:40 1999", "October 3, 2014", "3 Oct 2014 2:03 PM"],
    *["2016-02-29 23:59:59,123 EST", "3-10-2014", "2014/10/3", "12:00 am", "2014-10-03T14:03:00.5+0530"],
    *["20240501", "202405011030-0500", "20240501103000.25", "999999999", "1714557600.25", "1714557600123"],
    *["1714557600123456789", "2024.05.01.", "2024.5.1 10:00", "01/May/2024:10:00:00 +0000", "12345678901"],
    *["Dec, 12, 13:25", "Marketing", "N/A", ""],
]
RARE = ["20141003T1403Z", "2014-10-03Z", "24:00:00", "3-Oct-2014", "Sept. 3, 2014 at 2:03 p.m.", "2015-02-29"]
CHARACTERS = "aZ19_.,:;'\"#- éЖİΣẞȺ’·٣٬\u0301\u093eक東のアー한אไ\u0e31‿—\xa0\xad\u200d\ufe0f\u20e3❤©Ⓜ😀🏽🇫𝐀𠀀"


def mutated(random, text):
    at = random.randint(0, len(text))
    return text[:at] + random.choice(["", *"0123459-+/.,: TZeExapm\xa0"]) + text[at + random.randrange(3) :]


@pytest.mark.parametrize("day_first", [False, True])
def test_numbers_and_times_are_read_as_python_reads_them(day_first):
    from seshat.filters.index.compiled.values.conversion import read_alone

    random = Random(1)
    texts = USUAL + RARE + [mutated(random, random.choice(USUAL + RARE)).strip(" ") for _ in range(5000)]
    for text in texts:
        value = Value(text, day_first)
        for kind in set(LiteralKind) - {LiteralKind.TEXT, LiteralKind.FROM_NOW}:
            reading = read_alone(text.encode(), kind, day_first)
            if reading is not NotImplemented or text in USUAL:
                assert reading == read_quantity(value, kind), (text, kind)


def test_words_are_split_as_python_splits_them():
    random = Random(2)
    for _ in range(300):
        texts = []
        for _ in range(12):
            few = random.sample(CHARACTERS, random.choice([2, 4, 8]))
            texts.append("".join(random.choices(few, k=random.choice([2, 4, 9]))))
        texts.append(random.choice(["", "", "é" * 127, "é" * 300, "x" * 256, "so " * 30 + "é"]))
        text = f"first {' '.join(random.sample(texts, len(texts)))} last"
        phrase = text.replace('"', '\\"').replace("'", "''")
        assert selected(index_of(f"a INCLUDES '\"{phrase}\"'"), [f"<a>{text}</a>".encode()]), ascii(text)


def test_patterns_fit_as_they_do_in_python():
    random = Random(3)

    def text(characters, most):
        return "".join(random.choices(characters, k=random.randint(1, most)))

    queries = [f"a {operator} '{text('aAé東%%_', 6)}'" for operator in ("LIKE", "ILIKE") for _ in range(40)]
    queries += [f"a INCLUDES '{text('aé**?', 5)}'" for _ in range(20)]
    queries += [f"a INCLUDES '{text('abé', 5)}~{random.randrange(3)}'" for _ in range(20)]
    queries += [f"a % '{text('ab', 12)}'" for _ in range(20)]
    values = [text(random.choice(["aA", "aé", "abé ", "aAÉé東"]), 6) for _ in range(50)]
    assert_same_answers(
        queries, [f"<a>{value}</a>" for value in values + [text("ab", 400) for _ in range(9)]]
    )


def test_phrases_match_as_they_do_in_python():
    random = Random(5)

    def words(least, most):
        return " ".join(random.choices("aabcd", k=random.randint(least, most)))

    queries = [
        f"v INCLUDES '\"{words(2, 5)}\"~{random.choice([0, 0, 1, 2, 3, 6, 10**9])}'" for _ in range(80)
    ]
    assert_same_answers(queries, [f"<v>{words(1, 14)}</v>" for _ in range(80)])


def test_arithmetic_is_exact_however_close_the_call():
    selectors = ["a + b = c", "a + b > c", "a * b <= c", "a / b < c", "a / b * b = a", "c - a - b >= 0"]
    selectors += ["a / (b - 0.1 - 0.2) > 1", "-a * (b + 1e-30) < -a * b", "a * a * a * a > b * b * b * b"]
    values = ["0.1", "0.2", "0.3", "0", "-3", "1e-99", "9e99", "1e400", "0.30000000000000000001", "", "x"]
    random = Random(4)
    messages = ["<m a='{}' b='{}' c='{}'/>".format(*random.choices(values, k=3)) for _ in range(300)]
    messages += ["<m a='0.1' b='0.2' c='0.3'/>", "<m a='1' b='1'/>", "<m a='1' b='1' c='9'><c>2</c></m>"]
    assert_same_answers(selectors, messages, sql=True)


def test_usual_conditions_on_usual_values_never_ask_python(monkeypatch):
    queries = ["Day/Low > 1", "Day[Low < 3 & High >= 4]", "Name % Zü", "Name LIKE 'Z_r%'", "Code ILIKE 'ab%'"]
    queries += ["At > 2014-10-03", "High > $Low", "Code IN (ABC, 7)", "Name INCLUDES 'zür* AND \"l’été\"'"]
    queries += ["Name INCLUDES '\"l’été zürich\"~2'"]
    monkeypatch.setattr("seshat.filters.text.search._has_phrase", None)
    index = index_of(*queries, "Bid = $Ask")
    monkeypatch.setattr("seshat.filters.operators.decider", None)
    monkeypatch.setattr("seshat.filters.index.quantities.read_quantity", None)
    monkeypatch.setattr("seshat.filters.scan.lxml_parser.stand_in", None)
    message = """<?xml version="1.0"?>\r\n<p:m xmlns:p="urn:p" Code="ABC" At="2014-10-04T10:00:00Z">
        <p:Name>Z&#252;rich, l’été</p:Name> <Day><Low>2</Low><High>4.5</High></Day></p:m>"""
    assert len(selected(index, [message.encode()])) == len(queries)
    book = b"".join(b"<Bid>%d</Bid><Ask>%d</Ask>" % (n, 198 - n) for n in range(100))
    assert selected(index, [b"<m>" + book + b"</m>"]) == {len(queries): [0]}


def test_text_that_nested_elements_repeat_is_compared_rightly():
    words = "ice &amp; fog " * 300
    message = "".join(f"<a>{n}" for n in range(60)) + words + "<b>59ice</b>" + "</a>" * 60
    assert_same_answers(
        ["a % $b", "b = $a", "a LIKE '59%'", "a INCLUDES 'rain 59ice'", "a % rain"], [message]
    )


def test_brackets_within_brackets_do_not_multiply():
    message = b"<a>" * 200 + b"<b>1</b>" + b"</a>" * 200
    index = index_of("a[" * 15 + "b > 0 & b ! 1" + "]" * 15, "a[" * 15 + "b = 1" + "]" * 15)
    assert selected(index, [message]) == {1: [0]}


def test_values_that_repeat_themselves_take_no_quadratic_time():
    index = index_of(f"a INCLUDES '\"{'x ' * 500}y\"'", f"a % '{'x ' * 9000}y{' x' * 9000}'", "b < $c")
    repeats = b"<a>y " + b"x " * 20_000 + b"</a>" + b"<b>2</b><c>1</c>" * 5000
    assert selected(index, [b"<m>" + repeats + b"</m>"]) == {}


@pytest.mark.parametrize("negation", ["", "NOT"])
def test_a_search_that_could_take_seconds_is_not_begun_shortly_before_a_deadline(negation):
    index = index_of(f"v {negation} MATCHES '[a-q][^u-z]{{1000}}[xy]'")
    batch, meter = Batch.of([b"<v>" + b"0" * 500_000 + b"</v>"]), MatchMeter(monotonic() + 0.5)
    with pytest.raises(OverBudgetError):
        index.select(batch, meter=meter)
    assert meter.spent.keys() == {0}
    assert len(index.select(batch, meter=MatchMeter())) == bool(negation)
