"""Current state in the logs that outlive their root."""

import asyncio
import random

import pytest
from msgspec.structs import replace

from seshat.broker.log.stored import chain
from seshat.broker.state import current, draft
from seshat.filters.syntax import encode
from seshat.filters.tree import ALWAYS
from seshat.overlay.stream import Snapshot
from support.logs import in_loop, numbered, until
from support.state import in_seconds, track

stored_logs = pytest.mark.parametrize("roots", ["sqlite", "jetstream"], indirect=True)

KEYED = {"topics": {"default": {"key": ["id"], "delete": "op = drop", "expires": "stale"}}}


@pytest.fixture(autouse=True)
def small_rounds(monkeypatch):
    monkeypatch.setattr(chain, "MAX_REPLAY", 300_000)
    monkeypatch.setattr(current, "MIN_GROWTH", 50_000)
    monkeypatch.setattr(draft, "PART_SIZE", 20_000)


async def kept(root):
    """Returns the root's state, as positions and messages."""
    found, after = [], 0
    end = (await root.ask(Snapshot("test", "*", encode(ALWAYS)))).last
    while after < end:
        page = await root.ask(Snapshot("test", "*", encode(ALWAYS), after, end))
        found, after = found + numbered(page), page.last
    return found


async def churn(root, chance, expected, batches):
    """Changes a few keys often and the others seldom, and keeps a dictionary of what must be kept."""
    for _ in range(batches):
        keys = [chance.randrange(chance.choice([5, 5, 300])) for _ in range(20)]
        more = [{"op": "drop"} if chance.random() < 0.1 else {"pad": "x" * 500} for _ in keys]
        sent = [track(key, 1, **each) for key, each in zip(keys, more, strict=True)]
        first = (await root.publish(sent)).position - 19
        for position, (key, message) in enumerate(zip(keys, sent, strict=True), first):
            expected[key] = None if b"drop" in message else (position, message)
    return sorted(filter(None, expected.values()))


@stored_logs
@in_loop
async def test_state_outlives_eviction_and_a_restart_at_any_point_of_a_round(roots):
    chance, expected, settings = random.Random(1), {}, KEYED | {"retain": "100KB"}
    root = await roots.start(**settings)
    expected["old"] = (await root.publish([track("old", 1)])).position, track("old", 1)
    for _ in range(8):
        wanted = await churn(root, chance, expected, chance.randint(1, 40))
        root = await roots.restart(**settings)
        assert await kept(root) == wanted
    await until(lambda: root.log.first > expected["old"][0] and root.log.report().bytes < 1_000_000)
    assert await kept(await roots.restart(**settings)) == wanted


@stored_logs
@in_loop
async def test_a_key_that_expired_while_the_root_was_down_is_removed(roots):
    root = await roots.start(**KEYED)
    await root.publish([track("a", 1, stale=in_seconds(0.3)), track("b", 1)])
    await roots.close()
    await asyncio.sleep(0.3)
    root = await roots.start(**KEYED)
    await until(lambda: root.root.state.report()["default"].keys == 1)
    assert [message for _, message in await kept(root)] == [track("b", 1)]


@stored_logs
@in_loop
async def test_another_key_starts_the_state_afresh_and_the_old_state_never_returns(roots):
    root = await roots.start(**KEYED)
    await root.publish([track("a", 1)])
    root = await roots.restart(topics={"default": {"key": ["v"]}})
    assert await kept(root) == [] and "starts afresh" in root.warnings[0]
    await root.publish([track("b", 1), track("c", 1)])
    root = await roots.restart(topics={"default": {"key": ["v"]}})
    assert [message for _, message in await kept(root)] == [track("c", 1)] and not root.warnings
    assert (await roots.restart()).root.state_from() is None
    assert await kept(await roots.restart(**KEYED)) == []


@pytest.mark.parametrize("roots", ["jetstream"], indirect=True)
@in_loop
async def test_roots_that_share_a_log_have_the_same_state(roots):
    roots.settings |= KEYED | {"retain": "200KB"}
    chance, expected, both = random.Random(2), {}, await roots.start_together(2)
    for _ in range(20):
        wanted = await churn(chance.choice(both), chance, expected, 4)
    assert [await kept(root) for root in (*both, await roots.start())] == [wanted] * 3


@in_loop
async def test_a_late_copy_of_the_opening_request_does_not_move_a_snapshot(roots):
    root, opening = await roots.start(**KEYED), Snapshot("same", "*", encode(ALWAYS))
    first = (await root.publish([track("a", 1)])).position
    assert (await root.ask(opening)).last == first
    await root.publish([track("a", 2)])
    await root.ask(opening)
    assert numbered(await root.ask(replace(opening, after=0, position=first))) == [(first, track("a", 1))]
