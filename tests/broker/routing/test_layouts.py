from array import array

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seshat.broker.routing import layout
from seshat.broker.routing.delivery import PIECE_SIZE, Delivery, LazyRendering, RoutedBatch
from seshat.broker.routing.layout import LINES, Slot
from seshat.filters.batch import Batch
from seshat.overlay.envelope import Envelope

NAMED = (Slot.POSITION, b" ", Slot.TOPIC, b" ", Slot.NAMES, b" ", Slot.SIZE, b" ", *LINES)
layouts = st.lists(st.sampled_from([*Slot, bytes.upper]) | st.binary(max_size=3), max_size=6).map(tuple)


def hits_of(**matches):
    return [(serial, name, array("I", own)) for serial, (name, own) in enumerate(matches.items())]


def routed(messages, budget=1 << 30):
    return RoutedBatch(Envelope("t", Batch.of(messages), range(7, 7 + len(messages))), budget, False)


@given(st.lists(st.binary(max_size=12) | st.just(b" {}"), min_size=1, max_size=8), st.data())
def test_the_compiled_twins_agree_with_the_plain_ones(messages, data):
    compiled = pytest.importorskip("seshat.broker.routing.compiled_layout")
    count, first = len(messages), data.draw(st.integers(0, 1 << 62))
    run = range(first, first + count)
    positions = data.draw(st.sampled_from([run, array("q", range(first, first + 3 * count, 3))]))
    headers = data.draw(st.just([]) | st.lists(st.binary(max_size=3), min_size=count, max_size=count))
    envelope = Envelope(data.draw(st.text(max_size=4)), Batch.of(messages, headers), positions)
    some = st.sets(st.integers(0, count - 1), min_size=1).map(sorted)
    hits = hits_of(**data.draw(st.dictionaries(st.text(max_size=3), some, min_size=1, max_size=4)))
    indices, by_message = layout.merge(hits)
    assert compiled.merge(hits) == (indices, by_message)
    assert compiled.size_of(envelope.batch.bounds, indices) == layout.size_of(envelope.batch.bounds, indices)

    chosen = tuple(data.draw(layouts) for _ in range(data.draw(st.sampled_from([1, len(hits)]))))
    start = data.draw(st.integers(0, len(indices)))
    stop = data.draw(st.integers(start, len(indices)))
    arguments = chosen, envelope, hits, indices, by_message if len(hits) > 1 else None, start, stop
    assert compiled.fill(*arguments) == layout.fill(*arguments)


def test_a_message_is_written_once_and_names_its_subscriptions_from_the_oldest_on():
    delivery = Delivery(routed([b"a", b"bb", b"c"]), hits_of(old=[1, 2], new=[0, 1])[::-1])
    assert delivery.fill_in((NAMED,), 20) == b"7 t new 1 a\n8 t old,new 2 bb\n9 t old 1 c\n"


def test_with_a_layout_for_each_subscription_a_message_is_written_for_each():
    delivery = Delivery(routed([b"a", b"b"]), hits_of(x=[1], y=[0, 1]))
    assert delivery.fill_in(((b"x", *LINES), (b"y", *LINES)), 1) == b"ya\nxb\nyb\n"


def test_readers_of_the_same_messages_share_a_rendering_unless_it_has_their_names():
    batch = routed([bytes(PIECE_SIZE)] * 2)
    one, other = Delivery(batch, hits_of(a=[0, 1])), Delivery(batch, hits_of(b=[0, 1]))
    assert one.lines() is other.lines()
    assert one.fill_in((NAMED,), 20) != other.fill_in((NAMED,), 20)


@pytest.mark.parametrize("size", [100, 40_000, 300_000])
@pytest.mark.parametrize("chosen", [(NAMED,), (NAMED, LINES)])
def test_past_the_budget_the_same_bytes_are_rendered_in_pieces(size, chosen):
    messages = [bytes([n % 256]) * size for n in range(1_000_000 // size)]
    matches = {"all": range(len(messages)), "some": range(0, len(messages), 2)}
    lazy = Delivery(routed(messages, budget=0), hits_of(**matches)).fill_in(chosen, 20)
    assert isinstance(lazy, LazyRendering)
    assert b"".join(lazy) == Delivery(routed(messages), hits_of(**matches)).fill_in(chosen, 20)
    assert max(map(len, lazy)) <= max(size, 4 * PIECE_SIZE)
