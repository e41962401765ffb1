"""Framing takes linear time, whatever the input. Work is counted, not timed."""

import sys

import pytest

from seshat.filters.framing.buffer import Buffer
from support.framing import in_pieces, read

FLOODS = [
    b"<m><n>1</n>\n",
    b"<m>",
    b"<m a='",
    b"<m><!--\n<m/>",
    b"<m><![CDATA[\n",
    b"<m><?p \n",
    b"<?xml ",
    b"</m><?p \n<m/>",
    b"<!DOCTYPE a [",
    b"\n<m/>",
    b"</m>",
    b"<w xmlns:a='b'>",
    b"plain text ",
]
JSON_FLOODS = [b'{"a":\n', b'{"a":[\n{}\n', b'{"a":"', b"{", b"[", b'{"a":01}', b'{"a":[\n{},\n', b"\n[{},"]


@pytest.fixture
def work(monkeypatch):
    """The calls that framing makes, and the bytes that it matches or copies."""
    covered = 0

    def count(name, length):
        def counted(buffer, *arguments):
            nonlocal covered
            result = method(buffer, *arguments)
            covered += length(result, *arguments)
            return result

        method = getattr(Buffer, name)
        monkeypatch.setattr(Buffer, name, counted)

    count("match", lambda found, *_: len(found[0]) if found else 0)
    count("skip", lambda end, _, start, *stop: end - start)
    count("slice", lambda copy, *_: len(copy))

    def measure(reader, pieces):
        calls, before = [], covered
        sys.setprofile(lambda *_: calls.append(None))
        try:
            read(reader, pieces)
        finally:
            sys.setprofile(None)
        return len(calls), covered - before

    return measure


@pytest.mark.parametrize("split", [None, "m"])
@pytest.mark.parametrize("flood", FLOODS)
def test_four_times_the_damage_is_four_times_the_work(framer, work, flood, split):
    few, many = (
        work(framer(split=split, depth=8), in_pieces(b"<m>" + flood * times, 25 * len(flood) + 1))
        for times in (200, 800)
    )
    assert many[0] < 5 * few[0] and many[1] < 5 * few[1]


@pytest.mark.parametrize("flood", JSON_FLOODS)
def test_four_times_the_broken_json_is_four_times_the_work(framer, work, flood):
    few, many = (
        work(framer(), in_pieces(b"{}" + flood * times, 25 * len(flood) + 1)) for times in (600, 2400)
    )
    assert many[0] < 5.5 * few[0] and many[1] < 5.5 * few[1]


def test_many_broken_objects_around_a_long_one_do_not_each_read_it(framer, work):
    few, many = (
        work(framer(), [b'{"a":\n' * times + b"[%b01]" % (b"1," * 50_000) + b"}" * times])
        for times in (20, 200)
    )
    assert many[1] < 1.5 * few[1]
