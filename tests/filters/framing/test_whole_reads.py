import random

import pytest

from seshat.broker.protocols.line.reader import PUB_PREFIX, LineReader
from seshat.filters.scan import SCANNER, Names
from support.framing import drain, read

pytestmark = pytest.mark.skipif(SCANNER != "compiled", reason="only the compiled framer takes whole reads")

GOOD = [b"<a>1</a>\n", b"<b>\n<c/>\n</b>", b'{"a": 1}\r\n', b"<a/><a/> \n  ", b"PUB 4\n<p/>\n"]
OTHER = [
    b"<a>2",
    b"</a>\n",
    b"<a></b>\n",
    b"PING\n",
    b'{"a":\n',
    b"<a/>SYNC\n",
    b'PUB 4 {"h":"1"}\n<p/>',
    b"\n",
]


def reader():
    return LineReader(Names(), message_size=200, depth=16, line_length=50)


def read_whole_where_possible(pieces):
    """Returns the events, and how many reads went past the buffer."""
    stream, events, taken = reader(), [], 0
    for piece in pieces:
        reads = stream.whole_reads(PUB_PREFIX)
        if reads and (batch := reads.take(memoryview(piece + b"stale"), len(piece))) is not None:
            events, taken = [*events, *batch], taken + 1
        else:
            stream.end_whole_reads()
            stream.feed(piece)
            events += drain(stream)
    stream.end_whole_reads()
    return events + read(stream, []), taken


def test_reads_of_whole_messages_skip_the_buffer():
    events, taken = read_whole_where_possible(GOOD)
    assert (events, taken) == (read(reader(), GOOD), len(GOOD))


def test_the_events_and_their_line_numbers_are_those_of_the_buffer():
    for seed in range(1500):
        chance = random.Random(seed)
        pieces = [chance.choice(GOOD if chance.random() < 0.7 else OTHER) for _ in range(12)]
        assert read_whole_where_possible(pieces)[0] == read(reader(), pieces), seed


def test_reads_into_blocks_give_the_same_events():
    chance = random.Random(2)
    for _ in range(300):
        pieces, stream, events = chance.choices(GOOD + OTHER, k=12), reader(), []
        for piece in pieces:
            block = stream.block_for(4096)
            if block is None:
                stream.feed(piece)
            else:
                memoryview(block)[: len(piece)] = piece
                stream.feed_block(block, len(piece))
            events += drain(stream)
        assert events + read(stream, []) == read(reader(), pieces)


def test_a_finished_block_cannot_be_written_or_finished_again():
    block = reader().block_for(100)
    with pytest.raises(ValueError, match="no such size"):
        block.finish(101)
    memoryview(block)[:2] = b"ab"
    assert block.finish(2) == b"ab"
    with pytest.raises(BufferError):
        memoryview(block)
    with pytest.raises(ValueError, match="finished"):
        block.finish(2)
