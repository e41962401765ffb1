"""The compiled scanner for JSON is held equal to Python's parser, on verdicts and on values."""

from random import Random

import pytest

from seshat.filters.batch import Batch
from seshat.filters.errors import JsonError, MessageLimitError
from seshat.filters.scan import Names, check_message, parse_message
from seshat.filters.scan.backend import is_plainly_well_formed
from seshat.filters.scan.json import parser
from support.objects import KEYS, damaged, random_object
from support.scanning import assert_agreement, assert_same_records


@pytest.mark.parametrize("wanted", [(), ("a", "größe", "n" * 16), ("*", "item"), ("/*", "b")])
def test_valid_objects_give_the_librarys_values_without_its_help(compiled, wanted):
    chance = Random(1)
    for _ in range(400):
        message = random_object(chance)
        assert is_plainly_well_formed(message), message
        assert_agreement(message, wanted)


@pytest.mark.parametrize("wanted", [(), ("a", "größe"), ("*",), ("/*", "item")])
def test_a_run_of_alike_objects_gives_what_each_does_alone(compiled, wanted):
    chance, names = Random(5), Names()
    for name in wanted:
        names.add(name)
    for _ in range(60):
        model = b'{"x":%b,"y":%b}' % (random_object(chance), random_object(chance))
        run = [damaged(chance, model) if chance.random() < 0.5 else model for _ in range(30)]
        assert_same_records(Batch.of(run), names)


def test_more_keys_than_are_remembered_are_all_found(compiled):
    (names := Names()).add("k999")
    message = b"{%b}" % b",".join(b'"k%d": %d' % (number, number) for number in range(1100))
    assert_same_records(Batch.of([message] * 4), names)


def test_damaged_objects_get_the_librarys_verdict(compiled):
    chance = Random(2)
    for _ in range(5000):
        assert_agreement(damaged(chance, random_object(chance, depth=2)))


def test_an_object_cut_at_any_byte_gets_the_librarys_verdict(compiled):
    chance = Random(3)
    for _ in range(40):
        message = random_object(chance, depth=2)
        for cut in range(1, len(message)):
            assert not is_plainly_well_formed(message[:cut])
            assert_agreement(message[:cut])


def test_any_key_gets_the_same_names_from_both(compiled):
    chance, pieces = (
        Random(4),
        [*(key for key in KEYS if key not in ("\ud800", 'q"\\')), *"@.:-1 _яא가\u11a8"],
    )
    for _ in range(2000):
        key = "".join(chance.choices(pieces, k=chance.randint(1, 4)))
        message = f'{{"{key}": 1}}'.encode()
        element, names = parse_message(message), []
        while element.children:
            [element] = element.children
            names.append(element.name)
        assert_agreement(message, names)


@pytest.mark.parametrize("check", [check_message, parser.check])
@pytest.mark.parametrize("message", [b'{"a":{"b":{}}}', b'{"a":[[1]]}', b'{"a.b.c":1}', b'{"a\\u002eb":[]}'])
def test_each_object_each_array_and_each_dot_is_a_level(check, message):
    check(message, 3)
    with pytest.raises(MessageLimitError, match="more than 2 deep"):
        check(message, 2)


@pytest.mark.parametrize(
    ("message", "said"),
    [
        (b'{"a": 1,\n "\xc3\xa9": 01}', "expecting ',' delimiter at line 2, column 8"),
        (b'{"a": "NaN", "b": NaN}', "NaN is not a value at line 1, column 19"),
        (b'{"a": "caf\xe9"}', "the byte 0xE9 is not valid UTF-8 at line 1, column 11"),
        (b'{"a": [1, ', "the object is cut off at line 1, column 10"),
        (b"{} {}", "extra data at line 1, column 4"),
        (b'[{"a": 1}]', "expecting an object"),
    ],
)
def test_an_error_has_its_cause_its_line_and_its_column(message, said):
    with pytest.raises(JsonError, match=said):
        check_message(message)
