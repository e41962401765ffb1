from array import array
from random import Random

import pytest

from seshat.filters.batch import Batch
from seshat.filters.evaluator import Evaluation
from seshat.filters.index import Index
from seshat.filters.scan import parse_message
from seshat.filters.syntax import decode, encode, needs_sql, parse, render
from support.language import holding, refusal, verdict
from support.matching import assert_same_answers, index_of

NOON = 1714564800.25  # 2024-05-01T12:00:00.25Z


@pytest.mark.parametrize(
    ("selector", "query"),
    [
        ("t > NOW() - INTERVAL '1h 30m'", "t > NOW() - 90m"),
        ("t > now ( ) - 1d + 500ms", "t > NOW() - 86399500ms"),
        ("NOW() - t < 1.5d", "t > NOW() - 36h"),
        ("t + INTERVAL '-1w' <> NOW()", "NOT t = NOW() + 1w"),
        ("0s - NOW() - 10m < -t", "t < NOW() + 10m"),
        ("NOW() BETWEEN onset AND expires", "onset <= NOW() AND expires >= NOW()"),
        ("t BETWEEN NOW() - 1h AND NOW()", "t BETWEEN NOW() - 1h AND NOW()"),
        ("ALL t > NOW() - 1s", "ALL t > NOW() - 1s"),
        ("t < '2024-05-01' + 12h", "t < '2024-05-01T12:00:00Z'"),
        ("t < '23:50' + 20m", "t < '00:10:00'"),
        ("a > b + INTERVAL '5m'", "a - b > INTERVAL '5m'"),
        ("a - b BETWEEN -1m AND 0s", "a - b <= INTERVAL '0s' AND a - b >= INTERVAL '-1m'"),
        ("NOW > INTERVAL AND a > 10d", "a > 10 AND NOW > INTERVAL"),
    ],
)
def test_a_sum_of_times_has_one_form(selector, query):
    tree = parse(selector, sql=True)
    assert render(tree) == query
    assert parse(query, sql=needs_sql(tree)) == decode(encode(tree)) == tree


@pytest.mark.parametrize(
    ("query", "sql", "reason"),
    [
        ("t > NOW() - 10", False, "a duration such as 10m"),
        ("t > NOW() - 10M", False, "a duration such as 10m"),
        ("t > NOW() - 99999999999w", False, "30,000 years"),
        ("t % NOW()", False, "one string"),
        ("t > NOW() - 10", True, "a time or a duration such as"),
        ("t > NOW() - INTERVAL '5 minutes'", True, "found 5 minutes"),
        ("t > INTERVAL '5m'", True, "the difference of two times"),
        ("a + b > INTERVAL '5m'", True, "the difference of two times"),
        ("NOW() > '2024-01-01'", True, "a field to compare"),
        ("t * 1000 > NOW()", True, "cannot be multiplied"),
        ("NOW() LIKE 'x'", True, "BETWEEN with times"),
        ("t IN (5m)", True, "a literal"),
        ("t < '9999-12-31' + 48h", True, "the years 1 to 9999"),
    ],
)
def test_a_sum_that_means_nothing_is_an_error(query, sql, reason):
    assert reason in refusal(query, sql=sql).reason


@pytest.mark.parametrize(
    ("later", "earlier", "duration"),
    [
        ("00:07", "23:55", "12m"),
        ("23:55", "00:07", "-12m"),
        ("18:00", "06:00", "12h"),
        ("18:00:00.5", "06:00", "-43199.5s"),
        ("2024-05-02T00:07:00Z", "23:55", "12m"),
        ("2024-05-01T12:30:00+02:00", "1714557600000", "30m"),
        ("20240503", "2024-05-01T00:00:00.000001Z", "172799.999999s"),
    ],
)
def test_two_times_give_a_duration(later, earlier, duration, backend):
    selectors = [f"a - b {sign} INTERVAL '{duration}'" for sign in ("=", "<", ">")]
    message = holding(a=later, b=earlier)
    assert [verdict(each, message, sql=True) for each in selectors] == [True, False, False]
    assert_same_answers(
        selectors, [message, holding(a=later, b="soon"), holding(a="1714557600", b="10:00")], sql=True
    )


@pytest.mark.parametrize(
    "value",
    [
        *["20240501100000", "202405010500-0500", "1714557600", "1714557600.000", "1714557600000000000"],
        *["2024.05.01. 10:00", "2024. 5. 1. 10:00", "01/May/2024:12:00:00 +0200"],
    ],
)
def test_values_have_further_spellings_beside_a_date_or_an_instant(value, backend):
    queries = ["v = 2024-05-01T10:00:00Z", "v = 2024-05-01", "v < NOW()", "v = $w", "v > 09:00"]
    message = holding(value, w="2024-05-01T10:00:00Z")
    assert [verdict(query, message) for query in queries] == [True, True, True, True, None]
    assert_same_answers(queries, [message])


def test_two_numbers_are_compared_as_numbers_even_if_they_could_be_times(backend):
    message = holding(a="1714557600000", b="1714557600", c="1714557700")
    assert (verdict("a = $b", message), verdict("a < $c", message)) == (False, False)
    assert_same_answers(["a = $b", "a < $c"], [message])


def test_a_range_of_clock_times_may_cross_midnight(backend):
    query, times = "v BETWEEN 23:30 AND 00:30", ["23:30", "2024-05-01T00:30:00Z", "00:31", "12:00", "late"]
    assert [verdict(query, holding(each)) for each in times] == [True, True, False, False, None]
    messages = [holding(one, other) for one in times for other in times]
    assert_same_answers([query, f"ALL {query}", "ALL v NOT BETWEEN 23:30 AND 00:30"], messages)


def test_each_message_is_judged_by_its_own_time_to_the_microsecond(backend):
    random, index = Random(1), Index()
    offsets = ["", "- 250ms", "+ 0.000001s", "- 1s", "+ 750ms"]
    queries = [parse(f"v {sign} NOW() {offset}") for sign in ("=", "<", ">=") for offset in offsets]
    handles = list(map(index.add, queries))
    seconds = ["00", "00.25", "00.250001", "01", "00.25" + "0" * 20 + "1"]
    batch = Batch.of(holding(f"2024-05-01T12:00:{random.choice(seconds)}Z").encode() for _ in range(60))
    batch.time = array("d", [NOON + random.choice([0, 0, 1, -0.25]) for _ in batch])
    for part in (batch, Batch.join([batch.take(array("I", [7, 9, 30])), batch]).compact()):
        evaluations = [Evaluation(parse_message(each), now=part.time_at(at)) for at, each in enumerate(part)]
        found = index.select(part)
        for handle, query in zip(handles, queries, strict=True):
            assert list(found[handle]) == [at for at, each in enumerate(evaluations) if each.verdict(query)]
    assert part.time[:3] == array("d", [batch.time[at] for at in (7, 9, 30)])


def test_a_batch_without_a_time_is_judged_by_the_clock(backend):
    index, batch = index_of("v > NOW()"), Batch.of([b"<v>2024-06-01</v>", b"<v>2999-01-01</v>"])
    assert list(index.select_any(batch)) == [1]
    batch.time = NOON
    assert list(index.select_any(batch)) == [0, 1]
