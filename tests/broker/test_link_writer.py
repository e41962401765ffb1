"""When the frames of a link are written, on a clock that the test moves."""

import asyncio
from unittest.mock import Mock

import pytest

from seshat.broker.config import Limits
from seshat.broker.tree import link_writer
from seshat.broker.tree.link_writer import LinkWriter
from support.logs import in_loop


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr(link_writer, "perf_counter", clock := Mock(return_value=1.0))
    return clock


def writer():
    written = []
    transport = Mock(is_closing=bool, get_write_buffer_size=int, write=written.append)
    transport.writelines = lambda frames: written.append(b"".join(frames))
    return LinkWriter(transport, Limits()), written


@in_loop
async def test_an_idle_link_writes_at_once_and_a_busy_one_in_the_next_turn(clock):
    link, written = writer()
    for frame in (b"a", b"b", b"c"):
        link.write(frame)
    assert written == [b"a"]
    await asyncio.sleep(0)
    assert written == [b"a", b"bc"]


@in_loop
async def test_gathered_frames_share_a_write_however_slowly_they_come(clock):
    link, written = writer()
    for frame in (b"a", b"b"):
        link.gather()
        link.write(frame)
        clock.return_value += 1
    await asyncio.sleep(0)
    clock.return_value += 1
    link.write(b"c")
    assert written == [b"ab", b"c"]


@in_loop
async def test_a_flush_writes_what_was_gathered_once(clock):
    link, written = writer()
    link.gather()
    link.write(b"a")
    link.flush()
    assert written == [b"a"]
    await asyncio.sleep(0)
    assert written == [b"a"]
