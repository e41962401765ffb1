"""The compiled codec for small pages must agree with the general one, and leave all else to it."""

import random
from array import array
from zlib import crc32

import pytest

from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope
from seshat.overlay.link import LinkError, codec
from seshat.overlay.link.frames import Down
from seshat.overlay.stream import Page

compiled = pytest.importorskip("seshat.overlay.link.small_pages")

EDGES = [0, 1, 127, 128, 255, 256, 65535, 65536, 2**32 - 1, 2**32, 1_800_000_000_000_000]


@pytest.fixture(autouse=True)
def general_codec(monkeypatch):
    monkeypatch.setattr(codec, "read_small_page", lambda *_: None)
    monkeypatch.setattr(codec, "write_small_page", lambda _: None)


def some_page(chance):
    messages = [chance.randbytes(chance.choice([1, 30, 255, 256])) for _ in range(chance.choice([1, 2, 32]))]
    envelope = Envelope(chance.choice(["t", "default", "é" * 16, "x" * 31, "x" * 255]), Batch.of(messages))
    envelope.assign(chance.choice(EDGES), chance.choice([0.0, 1.5, 1.8e9]))
    return Page(chance.choice(EDGES), chance.choice(EDGES), [envelope])


def facts(page):
    parts = [(each.topic, list(each.positions), repr(each.time), list(each.batch)) for each in page.envelopes]
    return page.first, page.last, parts, [repr(each.batch.time) for each in page.envelopes]


def read_generally(frame):
    reader = codec.LinkFrameReader(Down, 1 << 20)
    reader.feed(frame)
    return reader.next_frame()


def test_both_codecs_write_and_read_the_same_bytes():
    for seed in range(300):
        page = some_page(random.Random(seed))
        [frame] = codec.encode(page)
        assert compiled.write_small_page(page) == frame, seed
        read, size = compiled.read_small_page(frame + b"next", len(frame) + 4, False)
        assert (facts(read), size) == (facts(page), len(frame)), seed


def test_a_read_that_holds_more_or_less_than_one_page_is_not_a_lone_page():
    [frame] = codec.encode(some_page(random.Random(1)))
    taken = [size for size in range(2 * len(frame) + 9) if compiled.read_small_page(2 * frame, size, True)]
    assert taken == [len(frame)]


def test_a_changed_frame_is_taken_only_if_the_general_codec_reads_the_same_page():
    taken = 0
    for seed in range(5000):
        chance = random.Random(seed)
        envelope = Envelope("topic", Batch.of([b"<a/>", b"<b/>"]), range(300, 302), 1.5)
        body = bytearray(codec.encode(Page(5, 70_000, [envelope]))[0][codec.HEADER.size :])
        at = chance.randrange(len(body))
        body[at : at + chance.choice([0, 1, 1, 1, 2, 99])] = chance.randbytes(chance.choice([0, 1, 1, 1, 2]))
        length = len(body).to_bytes(4)
        frame = codec.HEADER.pack(length, crc32(length), crc32(body)) + body
        if found := compiled.read_small_page(frame, len(frame), True):
            taken += 1
            assert facts(found[0]) == facts(read_generally(frame)[0]), seed
    assert 500 < taken < 4500


def test_damage_to_any_byte_is_left_to_the_general_codec_to_report():
    [frame] = codec.encode(Page(1, 1, [Envelope("t", Batch.of([b"<a/>"]), range(1, 2), 1.5)]))
    for at in range(len(frame)):
        damaged = frame[:at] + bytes([frame[at] ^ 1]) + frame[at + 1 :]
        assert compiled.read_small_page(damaged, len(damaged), False) is None
        with pytest.raises(LinkError, match="checksum"):
            read_generally(damaged)


@pytest.mark.parametrize(
    "envelope",
    [
        Envelope("t", Batch.of([b"<a/>"], [b'{"h":"1"}']), range(1, 2)),
        Envelope("t", Batch.of([b"<a/>"]), range(1, 2), columns={"key": Batch.of([b"k"])}),
        Envelope("t", Batch.of([b"<a/>", b"<b/>"]), array("q", [1, 3])),
        Envelope("t", Batch(b"<a/><secret/>", array("I", [0, 4])), range(1, 2)),
        Envelope("t", Batch.of([bytes(1 << 14)]), range(1, 2)),
        Envelope("é" * 200, Batch.of([b"<a/>"]), range(1, 2)),
    ],
    ids=["headers", "columns", "scattered", "other bytes", "large", "long topic"],
)
def test_other_pages_are_not_written(envelope):
    assert compiled.write_small_page(Page(1, 3, [envelope])) is None
