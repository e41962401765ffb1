"""The index is held equal to the evaluator."""

from array import array
from functools import cache
from random import Random

import pytest

from seshat.filters.batch import Batch
from seshat.filters.index import Index
from seshat.filters.inspect.mistakes import unreadable_values
from seshat.filters.operators import OPERATORS
from seshat.filters.syntax import parse
from support.matching import assert_agreement, assert_same_answers, index_of, selected
from support.strategies import random_message, random_query

pytestmark = pytest.mark.usefixtures("backend")


@cache  # for the second backend
def rounds_of(seed, day_first):
    random = Random(seed)
    return [
        ([random_query(random, day_first) for _ in range(count)], [random_message(random) for _ in range(20)])
        for count in (1, 3, 100, 40)
    ]


@pytest.mark.parametrize("seed", range(6))
def test_it_equals_the_evaluator_as_queries_come_and_go_and_ends_empty(seed):
    random, day_first = Random(seed), seed % 2 == 1
    index, added = Index(day_first), []
    for queries, messages in rounds_of(seed, day_first):
        added += [(index.add(query), query) for query in queries]
        assert_agreement(index, dict(added), messages)
        random.shuffle(added)
        for _ in range(len(added) // 2):
            index.remove(added.pop()[0])
    for handle, _ in added:
        index.remove(handle)
    assert (len(index), index.size, len(index.names)) == (0, 0, 0)
    assert selected(index, [random_message(random)]) == {}


def test_equal_queries_share_a_handle_until_the_last_is_removed():
    index = Index()
    handle = index.add(parse("a = 1 & b = 2"))
    assert index.add(parse("b=2 AND a=1.0")) == handle
    index.remove(handle)
    assert selected(index, [b"<m a='1' b='2'/>"]) == {handle: [0]}
    index.remove(handle)
    with pytest.raises(KeyError):
        index.remove(handle)


def test_a_batch_is_read_again_for_a_name_that_was_not_wanted_before():
    index, batch = index_of("a = 1"), Batch.of([b"<m><a>2</a><b>2</b></m>"])
    assert not index.select_any(batch)
    index.add(parse("b = 2"))
    assert list(index.select_any(batch)) == [0]


def test_a_malformed_message_matches_nothing_and_spares_its_neighbours():
    assert selected(index_of("*"), [b"<a/>", b"<a>", b"", b"<b/>"]) == {0: [0, 3]}


def test_messages_that_only_lxml_reads_are_matched():
    messages = ["<a>é</a>".encode("utf-16"), b"<?xml version='1.0' encoding='latin1'?><a>\xe9</a>", b"<a/>"]
    index = Index()
    assert_agreement(index, {index.add(query := parse("a = é")): query}, messages)
    assert selected(index, messages) == {0: [0, 1]}


def test_threads_keep_the_order(monkeypatch):
    monkeypatch.setattr("seshat.filters.index.index.MIN_SHARE", 1e-12)
    messages = [b"<m><a>%d</a></m>" % (number % 7) for number in range(3100)]
    index = index_of("a = 3", "a > 5", threads=3)
    assert selected(index, messages) == {0: list(range(3, 3100, 7)), 1: list(range(6, 3100, 7))}
    assert list(index.select_any(Batch.of(messages))) == [at for at in range(3100) if at % 7 in (3, 6)]


def test_wide_queries_give_the_evaluators_answers():
    many = range(40)
    queries = [
        " | ".join(f"a = {n}" for n in many) + " | a = x | a = '' | b > 3",
        " | ".join(f"ALL a = {n} | c{n} = 1" for n in many),
        f"a IN ({', '.join(f'{n}, w{n}' for n in many)})",
        " & ".join(f"(a = {n} | b > {n % 3})" for n in many),
        " & ".join(f"a ! {n + 2}" for n in many),
    ]
    values = ["1", "39.0", "40", "x", "w7", ""]
    messages = [f"<m><a>{a}</a><b>{b}</b></m>" for a in values for b in values]
    assert_same_answers(queries, [*messages, "<m><a>1</a><a>2</a></m>", "<m c7='1'/>"])


def test_an_operator_that_runs_in_python_runs_only_for_candidates(monkeypatch):
    query, tested = parse("a MATCHES '[dr]?ice$' & b = 1"), []
    monkeypatch.setattr(OPERATORS["matches"], "compiled_check", lambda _: None)
    monkeypatch.setattr(
        OPERATORS["matches"], "test", lambda _: lambda value: tested.append(value.text) or True
    )
    index = Index()
    handle = index.add(query)
    messages = [b"<m a='ice' b='1'/>", b"<m a='rice' b='2'/>", b"<m a='dice' b='1'/>"]
    assert selected(index, messages) == {handle: [0, 2]}
    assert tested == ["ice", "dice"]


def test_missing_fields_are_named_and_unreadable_values_quoted():
    queries = "Prise > 1", "Price > 1", "Day/Low BETWEEN 1 AND 2", "ip WITHIN 10.0.0.0/8", "Note = 5"
    index = index_of(*queries, keep_samples=True)
    selected(index, [b"<m ip='host'><Price>N/A</Price><Day><Low>1,5</Low></Day><Note>five</Note></m>"])
    assert index.unseen_names() == ["Prise"]
    unreadable = unreadable_values(list(index), index.samples(), day_first=False)
    assert {field.steps[-1].name: text for field, text in unreadable.items()} == {
        "Price": "N/A",
        "Low": "1,5",
        "ip": "host",
    }


def test_correct_queries_leave_no_names_and_no_samples():
    index = index_of("Price > 1", "* INCLUDES 'ice'", keep_samples=True)
    selected(index, [b"<m><Price>2</Price></m>", b"<m><Price/></m>", b"<m/>"])
    assert (index.unseen_names(), index.samples()) == ([], [])


def test_samples_are_kept_only_on_request_once_each_and_within_their_room(monkeypatch):
    monkeypatch.setattr("seshat.filters.index.index.SAMPLE_ROOM", 30)
    queries = [f"{name} > 1" for name in "abcde"]
    both, again, second, late = b"<m a='x' b='x'/>", b"<m a='y'/>", b"<m c='so long a word'/>", b"<m d='x'/>"
    for keep, kept in ((False, []), (True, [both, second])):
        index = index_of(*queries, keep_samples=keep)
        selected(index, [both, again, second, late])
        assert index.samples() == kept


def test_only_the_queries_of_the_chosen_partitions_run():
    index, batch = Index(), Batch.of([b"<m a='1'/>", b"<m a='2'/>"])
    rail, road = index.add(parse("a = 1"), "rail"), index.add(parse("a = 1"), "road")
    sea = index.add(parse("a > 0"), "sea")
    assert (index.select(batch, ["air"]), index.candidates) == ({}, 0)
    assert (index.select(batch, ["rail"]).keys(), index.candidates) == ({rail}, 1)
    assert index.select(batch, ["road", "sea"]).keys() == {road, sea}
    assert list(index.select_any(batch, "sea")) == [0, 1]
    index.remove(rail, "rail")
    air = index.add(parse("a = 2"), "air")
    assert index.select(batch, ["rail", "air"]).keys() == {air}
    for handle, partition in [(road, "road"), (sea, "sea"), (air, "air")]:
        index.remove(handle, partition)
    assert index.size == 0


@pytest.mark.parametrize("count", [0, 1, 8, 9, 30])
def test_only_the_chosen_handles_are_verified(count):
    index, batch = Index(), Batch.of([b"<m a='50'/>"])
    handles = [index.add(parse(f"a > {n}")) for n in range(40)]
    for chosen in (set(handles[:count]), set(handles[40 - count :])):
        assert index.select(batch, only=chosen).keys() == chosen
    assert index.candidates == 2 * count
    assert len(index.select(batch)) == 40


def test_a_part_of_a_scanned_batch_gives_its_own_matches_and_values():
    index = Index()
    handle = index.add(query := parse("b/@a > 1"))
    batch = Batch.of([b"<m><b a='%d'/><b a=' &#48; '/></m>" % n for n in range(4)])
    index.select(batch)
    part = batch.take(array("I", [0, 3]))
    del batch
    assert list(index.select(part)[handle]) == [1]
    assert index.values(part, [query.subject]) == [[["0", "0"]], [["3", "0"]]]
