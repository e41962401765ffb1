"""Framing takes linear time, whatever the input. Work is counted, not timed."""

import sys

import pytest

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


class CountingBuffer:
    """Stands in for a buffer, which is compiled and cannot be patched."""

    def __init__(self, buffer):
        vars(self).update(buffer=buffer, lengths=[])

    def __getattr__(self, name):
        return getattr(self.buffer, name)

    def __setattr__(self, name, value):
        setattr(self.buffer, name, value)

    def match(self, *arguments):
        if found := self.buffer.match(*arguments):
            self.lengths.append(len(found[0]))
        return found

    def skip(self, pattern, start, *stop):
        end = self.buffer.skip(pattern, start, *stop)
        self.lengths.append(end - start)
        return end

    def slice(self, start, end):
        copy = self.buffer.slice(start, end)
        self.lengths.append(len(copy))
        return copy


def work(reader, pieces):
    """The calls that framing makes, and the bytes that it matches or copies."""
    calls = []
    reader.buffer = CountingBuffer(reader.buffer)
    sys.setprofile(lambda *_: calls.append(None))
    try:
        read(reader, pieces)
    finally:
        sys.setprofile(None)
    return len(calls), sum(reader.buffer.lengths)


@pytest.mark.slow
@pytest.mark.parametrize("split", [None, "m"])
@pytest.mark.parametrize("flood", FLOODS)
def test_four_times_the_damage_is_four_times_the_work(framer, flood, split):
    few, many = (
        work(framer(split=split, depth=8), in_pieces(b"<m>" + flood * times, 25 * len(flood) + 1))
        for times in (200, 800)
    )
    assert many[0] < 5 * few[0] and many[1] < 5 * few[1]


@pytest.mark.slow
@pytest.mark.parametrize("flood", JSON_FLOODS)
def test_four_times_the_broken_json_is_four_times_the_work(framer, flood):
    few, many = (
        work(framer(depth=32), in_pieces(b"{}" + flood * times, 25 * len(flood) + 1)) for times in (200, 800)
    )
    assert many[0] < 5.5 * few[0] and many[1] < 5.5 * few[1]


def test_many_broken_objects_around_a_long_one_do_not_each_read_it(framer):
    few, many = (
        work(framer(), [b'{"a":\n' * times + b"[%b01]" % (b"1," * 50_000) + b"}" * times])
        for times in (20, 200)
    )
    assert many[1] < 1.5 * few[1]


@pytest.mark.parametrize("size", [200_000, 1 << 20], ids=["too large", "broken"])
def test_the_brackets_of_a_long_object_are_not_walked_one_by_one(framer, size):
    data = b'{"a":[%s]}\n{}' % (b'{"b":{"c":[[1]]}},' * 30_000)
    assert read(framer(message_size=size), [data])[1:] == [b"{}"]
    calls, _ = work(framer(message_size=size), [data])
    assert calls < len(data) / 4
